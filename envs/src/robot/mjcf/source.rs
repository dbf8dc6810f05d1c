//! An MJCF file as one tree of elements, with its includes in their places.

use std::cell::RefCell;
use std::io::Read;
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node};

use super::asides::{Survey, survey};
use crate::Error;

/// The most bytes in a file and all that it includes.
pub(super) const MAX_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 200;
const URDF: &str = "this is a URDF file, and MJCF is expected. To convert it, `pip install mujoco`, and run \
    `mujoco.mj_saveLastXML('robot.xml', mujoco.MjModel.from_xml_path('robot.urdf'))`. Then add an <actuator> with the \
    motors, a plane for the floor, and a <freejoint> if the robot is not fixed";

/// An XML element, and where it was written.
pub(super) struct Tag {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Tag>,
    /// Where the element starts, as in "robot.xml, line 3".
    pub place: String,
    /// What it asks for that is not supported.
    refusals: RefCell<Vec<String>>,
}

pub(super) struct Source {
    pub root: Tag,
    /// The file's text, with its includes written out.
    pub text: String,
    /// Where the main file is.
    pub folder: PathBuf,
}

impl Tag {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn error(&self, message: &str) -> Error {
        Error::Input(format!("{}, <{}>: {message}", self.place, self.name))
    }

    /// Notes something that is not supported. Reading goes on, so that one message can list it all.
    pub fn refuse(&self, message: &str) {
        let mut refusals = self.refusals.borrow_mut();
        if !refusals.iter().any(|known| known == message) {
            refusals.push(message.to_owned());
        }
    }

    /// Each refusal of this element and of those within it, in the file's order.
    pub fn refusals(&self) -> Vec<(&Self, String)> {
        let own = self.refusals.take().into_iter().map(|message| (self, message));
        own.chain(self.children.iter().flat_map(Self::refusals)).collect()
    }
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut reader = Reader { main: path.to_owned(), files: vec![], room: MAX_BYTES };
        let text = reader.text(path)?;
        reader.whole(&text)
    }

    pub fn of_text(text: &str) -> Result<Self, Error> {
        Reader { main: "robot.xml".into(), files: vec![], room: MAX_BYTES }.whole(text)
    }
}

struct Reader {
    main: PathBuf,
    /// The files that have been read so far.
    files: Vec<PathBuf>,
    /// Bytes that may still be read.
    room: u64,
}

/// One file while it is converted.
struct Page<'a> {
    path: &'a Path,
    text: &'a str,
    line_starts: Vec<usize>,
    /// `text` up to `copied`, with its includes written out.
    flat: String,
    copied: usize,
}

impl Reader {
    fn text(&mut self, path: &Path) -> Result<String, Error> {
        let wrong = |cause: &dyn std::fmt::Display| Error::Input(format!("{}: {cause}", path.display()));
        let real = path.canonicalize().map_err(|cause| wrong(&cause))?;
        if self.files.contains(&real) {
            return Err(wrong(&"it is included twice, or includes itself"));
        }
        self.files.push(real);
        let mut bytes = Vec::new();
        (std::fs::File::open(path).and_then(|file| file.take(self.room + 1).read_to_end(&mut bytes)))
            .map_err(|cause| wrong(&cause))?;
        self.room = (self.room.checked_sub(bytes.len() as u64)).ok_or_else(|| {
            wrong(&format!("the robot's files are larger than the limit of {MAX_BYTES} bytes"))
        })?;
        String::from_utf8(bytes).map_err(|cause| wrong(&format!("not UTF-8 text: {cause}")))
    }

    fn whole(mut self, text: &str) -> Result<Source, Error> {
        let source = self.parse(text, &self.main.clone(), 0)?;
        match &*source.root.name {
            "mujoco" => Ok(source),
            "robot" => Err(source.root.error(URDF)),
            _ => Err(source.root.error("expected an MJCF file, which starts with <mujoco>")),
        }
    }

    /// Parses one file. For an include, the text is only what stands in its root element.
    fn parse(&mut self, text: &str, path: &Path, depth: usize) -> Result<Source, Error> {
        let wrong = |cause: String| Error::Input(format!("{}: {cause}", path.display()));
        let Survey { text: strict, nesting } = survey(text);
        // The XML parser recurses, so this must come first.
        if depth + nesting > MAX_DEPTH {
            return Err(wrong(format!("its elements are nested deeper than the limit of {MAX_DEPTH}")));
        }
        let document = Document::parse(&strict).map_err(|cause| wrong(format!("not XML: {cause}")))?;
        let root = document.root_element();
        let span = match (depth, root.first_child().zip(root.last_child())) {
            (0, _) => 0..text.len(),
            (_, Some((first, last))) => first.range().start..last.range().end,
            (_, None) => 0..0,
        };
        let line_starts = text.match_indices('\n').map(|(at, _)| at).collect();
        let mut page = Page { path, text, line_starts, flat: String::new(), copied: span.start };
        let tag = self.convert(root, &mut page, depth + 1)?;
        let folder = self.main.parent().unwrap_or(Path::new("")).into();
        Ok(Source { root: tag, text: page.flat + &text[page.copied..span.end], folder })
    }

    fn convert(&mut self, node: Node, page: &mut Page, depth: usize) -> Result<Tag, Error> {
        let line = page.line_starts.partition_point(|&start| start < node.range().start) + 1;
        let mut tag = Tag {
            name: node.tag_name().name().to_owned(),
            attributes: node.attributes().map(|one| (one.name().into(), one.value().into())).collect(),
            children: vec![],
            refusals: RefCell::default(),
            place: format!("{}, line {line}", page.path.file_name().unwrap_or_default().display()),
        };
        for child in node.children().filter(Node::is_element) {
            let converted = self.convert(child, page, depth + 1)?;
            if converted.name != "include" {
                tag.children.push(converted);
                continue;
            }
            let name = converted.attribute("file").ok_or_else(|| converted.error("`file` is missing"))?;
            // As in MuJoCo: beside the main file, or else beside the one that includes it.
            let places = [&*self.main, page.path].map(|beside| beside.with_file_name(name));
            let path = &places[usize::from(!places[0].exists())];
            let text = self.text(path).map_err(|cause| converted.error(&cause.to_string()))?;
            let included = self.parse(&text, path, depth)?;
            tag.children.extend(included.root.children);
            page.flat.extend([&page.text[page.copied..child.range().start], &included.text]);
            page.copied = child.range().end;
        }
        Ok(tag)
    }
}
