//! `<mesh>` and `<hfield>`. What they take from files is written into the robot's text, so that a run needs no other.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use nalgebra::{Isometry3, Vector3};

use super::asides::survey;
use super::classes::Classes;
use super::element::Element;
use super::source::Tag;
use crate::robot::{Hull, Shape, Terrain, quaternion};
use crate::{Error, suggestion};

const MESH: &str = "name class file content_type vertex scale refpos refquat face normal texcoord smoothnormal \
    inertia material maxhullvert";
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_GRID_POINTS: usize = 1 << 19;

pub(super) struct Assets<'a> {
    root: &'a Tag,
    /// Where MuJoCo looks for files; and the robot's own folder, where Playground has them in spite of its `meshdir`.
    folders: [PathBuf; 2],
    /// By an element's kind and its place among those: its name, and the attributes that replace its `file`.
    inlined: BTreeMap<(&'static str, usize), (String, String)>,
    /// The vertices of the meshes so far, by their places.
    vertices: BTreeMap<usize, Vec<Vector3<f64>>>,
}

/// Without a `name`, an asset has that of its file.
fn name_of(tag: &Tag) -> &str {
    let stem = || Path::new(tag.attribute("file")?).file_stem()?.to_str();
    tag.attribute("name").or_else(stem).unwrap_or_default()
}

fn numbers(tag: &Tag, name: &str) -> Result<Vec<f32>, Error> {
    let words = tag.attribute(name).unwrap_or_default().split_whitespace();
    let numbers: Option<_> = words.map(|word| word.parse().ok().filter(|x: &f32| x.abs() <= 1e9)).collect();
    numbers.ok_or_else(|| tag.error(&format!("`{name}`: expected numbers within ±1e9, separated by spaces")))
}

fn words(numbers: impl Iterator<Item = f32>) -> String {
    Vec::from_iter(numbers.map(|number| number.to_string())).join(" ")
}

fn points(numbers: &[f32]) -> Vec<Vector3<f64>> {
    numbers.chunks_exact(3).map(|point| Vector3::from_row_slice(point).cast()).collect()
}

/// The x, y and z of each vertex in a file.
fn decode_mesh(path: &Path, bytes: Vec<u8>) -> Result<Vec<f32>, Box<dyn std::error::Error>> {
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "stl" => Ok(stl_io::read_stl(&mut Cursor::new(bytes))?
            .vertices
            .iter()
            .flat_map(|vertex| vertex.0)
            .collect()),
        "obj" => {
            let mut text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            let (models, _) = tobj::load_obj_buf(&mut text, &Default::default(), |_| Ok(Default::default()))?;
            Ok(models.into_iter().flat_map(|model| model.mesh.positions).collect())
        }
        _ => Err("expected an STL or an OBJ file".into()),
    }
}

/// The columns of a picture, and the first channel of each pixel.
fn decode_picture(_: &Path, bytes: Vec<u8>) -> Result<(usize, Vec<f32>), Box<dyn std::error::Error>> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let (width, height) = reader.info().size();
    if u64::from(width) * u64::from(height) > MAX_GRID_POINTS as u64 {
        return Err(format!("it has more pixels than the limit of {MAX_GRID_POINTS}").into());
    }
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let channels = reader.next_frame(&mut pixels)?.color_type.samples();
    Ok((width as usize, pixels.into_iter().step_by(channels).map(f32::from).collect()))
}

impl<'a> Assets<'a> {
    /// Those of the file with this `root`, whose own files are in one of `folders`.
    pub fn new(root: &'a Tag, folders: [PathBuf; 2]) -> Self {
        Self { root, folders, inlined: BTreeMap::new(), vertices: BTreeMap::new() }
    }

    /// The asset of a `kind` that a `geom` names, and its place among those.
    fn find(&self, geom: &Tag, kind: &'static str, name: &str) -> Result<(usize, &'a Tag), Error> {
        let all = Vec::from_iter(self.root.named("asset").flat_map(|section| section.named(kind)));
        let names = Vec::from_iter(all.iter().map(|tag| name_of(tag)));
        let missing = || geom.error(&format!("there is no <{kind}> `{name}`{}", suggestion(name, &names)));
        names.iter().position(|other| *other == name).map(|place| (place, all[place])).ok_or_else(missing)
    }

    /// What `decode` makes of the `file` of an asset, if it has one.
    fn read<T, E: Display>(
        &self,
        tag: &Tag,
        decode: impl FnOnce(&Path, Vec<u8>) -> Result<T, E>,
    ) -> Result<Option<T>, Error> {
        let Some(file) = tag.attribute("file") else { return Ok(None) };
        let [named, beside] = self.folders.each_ref().map(|folder| folder.join(file));
        let path = if !named.exists() && beside.exists() { beside } else { named };
        let wrong = |cause: &dyn Display| tag.error(&format!("{}: {cause}", path.display()));
        let found = path.metadata().map_err(|cause| wrong(&cause))?;
        if !found.is_file() || found.len() > MAX_FILE_BYTES {
            return Err(wrong(&format!("expected a file of at most {MAX_FILE_BYTES} bytes")));
        }
        let bytes = std::fs::read(&path).map_err(|cause| wrong(&cause))?;
        decode(&path, bytes).map(Some).map_err(|cause| wrong(&cause))
    }

    /// The hull of the mesh that a `geom` at this `pose` names, and the box around it.
    pub fn hull(
        &mut self,
        classes: &Classes<'a>,
        geom: &Tag,
        name: &str,
        pose: &Isometry3<f64>,
    ) -> Result<(Hull, Shape), Error> {
        let (place, tag) = self.find(geom, "mesh", name)?;
        let mesh = classes.element(tag, "main", &[MESH])?;
        let is_flat = || tag.error("a mesh needs four finite vertices that are not in one plane");
        if !self.vertices.contains_key(&place) {
            let own = match self.read(tag, decode_mesh)? {
                None => points(&numbers(tag, "vertex")?),
                Some(all) => {
                    let is_finite = all.iter().all(|number| number.abs() <= 1e9);
                    let corners =
                        is_finite.then(|| Hull::corners(&points(&all))).flatten().ok_or_else(is_flat)?;
                    let text = words(corners.iter().flatten().map(|&number| number as f32));
                    self.inlined.insert(("mesh", place), (name.into(), format!("vertex=\"{text}\"")));
                    corners
                }
            };
            self.vertices.insert(place, own);
        }
        let scale = Vector3::from(mesh.leading("scale", 3, [1.0; 3])?);
        let origin = Vector3::from(mesh.leading("refpos", 3, [0.0; 3])?);
        let turn = quaternion(&mesh.leading("refquat", 4, [1.0, 0.0, 0.0, 0.0])?).inverse();
        let placed =
            self.vertices[&place].iter().map(|vertex| (turn * (vertex - origin)).component_mul(&scale));
        Hull::new(&Vec::from_iter(placed), *pose).ok_or_else(is_flat)
    }

    /// The height field that a `geom` at this `pose` names.
    pub fn terrain(&mut self, geom: &Tag, name: &str, pose: &Isometry3<f64>) -> Result<Terrain, Error> {
        let (place, tag) = self.find(geom, "hfield", name)?;
        let field = Element::new(tag, &["name file content_type size nrow ncol elevation"]);
        let size = field.leading("size", 4, [0.0; 4])?;
        let (columns, rows, mut levels) = match self.read(tag, decode_picture)? {
            None => (
                field.amount("ncol", 0.0)? as usize,
                field.amount("nrow", 0.0)? as usize,
                numbers(tag, "elevation")?,
            ),
            Some((columns, levels)) => {
                let rows = levels.len() / columns;
                let text = words(levels.iter().copied());
                let attributes = format!("nrow=\"{rows}\" ncol=\"{columns}\" elevation=\"{text}\"");
                self.inlined.insert(("hfield", place), (name.into(), attributes));
                (columns, rows, levels)
            }
        };
        let count = columns.saturating_mul(rows);
        if columns.min(rows) < 2 || count > MAX_GRID_POINTS || ![0, count].contains(&levels.len()) {
            return Err(tag.error(&format!(
                "expected a PNG `file`, or an `elevation` of `nrow` × `ncol` numbers: at least 2 × 2, and at most {MAX_GRID_POINTS}"
            )));
        } else if size[..3].iter().any(|&side| side <= 0.0) {
            return Err(tag.error("`size` needs four positive numbers"));
        }
        levels.resize(count, 0.0);
        let [low, high] = [f32::min, f32::max].map(|pick| levels.iter().copied().fold(levels[0], pick));
        let unit = if low < high { size[2] as f32 / (high - low) } else { 0.0 };
        Ok(Terrain {
            corner: [pose.translation.x - size[0], pose.translation.y - size[1]],
            spacing: [2.0 * size[0] / (columns - 1) as f64, 2.0 * size[1] / (rows - 1) as f64],
            counts: [columns, rows],
            // The first row of a picture has the highest y.
            heights: levels.rchunks(columns).flatten().map(|level| (level - low) * unit).collect(),
            top: size[2],
        })
    }

    /// The robot's `text`, with what was read from files in their places.
    pub fn inline(&self, text: &str) -> String {
        let mut inlined = text.to_owned();
        let strict = survey(text).text;
        let Ok(document) = roxmltree::Document::parse(&strict) else { return inlined };
        let sections = document.root_element().children().filter(|node| node.has_tag_name("asset"));
        let all = Vec::from_iter(sections.flat_map(|section| section.children()));
        let edit = |(&(kind, place), (name, attributes)): (&(&str, usize), &(String, String))| {
            let node = all.iter().filter(|node| node.has_tag_name(kind)).nth(place)?;
            let name = name.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;");
            let is_kept = |own: &roxmltree::Attribute| {
                ["class", "size", "scale", "refpos", "refquat"].contains(&own.name())
            };
            let kept =
                Vec::from_iter(node.attributes().filter(is_kept).map(|own| &text[own.range()])).join(" ");
            Some((node.range(), format!("<{kind} name=\"{name}\" {kept} {attributes}/>")))
        };
        let mut edits = Vec::from_iter(self.inlined.iter().filter_map(edit));
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        edits.into_iter().for_each(|(range, element)| inlined.replace_range(range, &element));
        inlined
    }
}
