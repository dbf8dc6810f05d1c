//! Turns a chart into a vector PDF of one page, with the letters that it uses embedded.
//!
//! It knows what charts are made of: paths and text, in plain colours, perhaps clipped. A group's opacity goes to
//! each of its parts.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str, TextStr};
use resvg::tiny_skia::{PathSegment, Point, Transform};
use resvg::usvg::{self, Node, Paint};
use subsetter::GlyphRemapper;
use ttf_parser::GlyphId;

use super::text::FACE;
use super::width::UNITS_PER_INCH;
use super::{OPTIONS, cannot_draw};
use crate::{Error, VERSION};

const POINTS_PER_UNIT: f32 = 72.0 / UNITS_PER_INCH as f32;
const FONT: Name = Name(b"Text");
const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

/// A page as it is drawn, and what it needs of the file.
struct Page {
    content: Content,
    /// That of the groups which are open.
    opacity: f32,
    /// In percent.
    opacities: BTreeSet<u8>,
    /// Gives the font's glyphs their numbers in the embedded subset.
    glyphs: GlyphRemapper,
    /// What each of those stands for, so that the text can be searched and copied.
    letters: BTreeMap<u16, String>,
}

pub(crate) fn pdf(svg: &str) -> Result<Vec<u8>, Error> {
    let tree = usvg::Tree::from_str(svg, &OPTIONS).map_err(cannot_draw)?;
    let [width, height] = [tree.size().width(), tree.size().height()].map(|side| side * POINTS_PER_UNIT);
    let mut page = Page {
        content: Content::new(),
        opacity: 1.0,
        opacities: BTreeSet::new(),
        glyphs: GlyphRemapper::new(),
        letters: BTreeMap::new(),
    };
    page.content.transform([POINTS_PER_UNIT, 0.0, 0.0, -POINTS_PER_UNIT, 0.0, height]);
    page.content.set_line_join(LineJoinStyle::RoundJoin);
    page.group(tree.root());

    let mut file = Pdf::new();
    // LaTeX warns of a figure whose version is later than its own.
    file.set_version(1, 4);
    let mut next = Ref::new(1);
    let [catalog, pages, only_page, content, information] = [(); 5].map(|()| next.bump());
    let font = (!page.letters.is_empty()).then(|| page.embed_font(&mut file, &mut next)).transpose()?;
    file.catalog(catalog).pages(pages);
    file.document_info(information).producer(TextStr(&format!("quickpaw {VERSION}")));
    file.pages(pages).kids([only_page]).count(1);
    let mut entry = file.page(only_page);
    entry.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(content);
    let mut resources = entry.resources();
    if let Some(font) = font {
        resources.fonts().pair(FONT, font);
    }
    let states: Vec<_> = page.opacities.iter().map(|&percent| (percent, next.bump())).collect();
    let mut names = resources.ext_g_states();
    states.iter().for_each(|&(percent, state)| _ = names.pair(Name(state_name(percent).as_bytes()), state));
    names.finish();
    resources.finish();
    entry.finish();
    for (percent, state) in states {
        let alpha = f32::from(percent) / 100.0;
        file.ext_graphics(state).non_stroking_alpha(alpha).stroking_alpha(alpha);
    }
    file.stream(content, &deflate(&page.content.finish())?).filter(Filter::FlateDecode);
    Ok(file.finish())
}

impl Page {
    fn group(&mut self, group: &usvg::Group) {
        self.content.save_state().transform(matrix(group.transform()));
        if let Some(clip) = group.clip_path() {
            for node in clip.root().children() {
                if let Node::Path(path) = node {
                    self.outline(path);
                }
            }
            self.content.clip_nonzero().end_path();
        }
        let outer = self.opacity;
        self.opacity *= group.opacity().get();
        for node in group.children() {
            match node {
                Node::Group(inner) => self.group(inner),
                Node::Path(path) => self.path(path),
                Node::Text(text) => text.layouted().iter().for_each(|span| self.text(span)),
                Node::Image(_) => {}
            }
        }
        self.opacity = outer;
        self.content.restore_state();
    }

    fn path(&mut self, path: &usvg::Path) {
        // A straight line has no inside, but PDF would paint it as a hairline.
        let has_inside = path.data().points().len() > 2;
        if let Some(fill) = path.fill().filter(|_| has_inside) {
            let [red, green, blue] = self.begin(fill.paint(), fill.opacity());
            self.content.set_fill_rgb(red, green, blue);
            self.outline(path).fill_nonzero().restore_state();
        }
        if let Some(stroke) = path.stroke() {
            let [red, green, blue] = self.begin(stroke.paint(), stroke.opacity());
            self.content.set_stroke_rgb(red, green, blue).set_line_width(stroke.width().get());
            self.content.set_dash_pattern(stroke.dasharray().unwrap_or_default().iter().copied(), 0.0);
            self.outline(path).stroke().restore_state();
        }
    }

    /// Saves the state, sets the opacity, and returns the colour.
    fn begin(&mut self, paint: &Paint, opacity: usvg::Opacity) -> [f32; 3] {
        self.content.save_state();
        let percent = (100.0 * self.opacity * opacity.get()).round() as u8;
        if percent < 100 {
            self.opacities.insert(percent);
            self.content.set_parameters(Name(state_name(percent).as_bytes()));
        }
        let colour = if let Paint::Color(colour) = paint { *colour } else { usvg::Color::black() };
        [colour.red, colour.green, colour.blue].map(|channel| f32::from(channel) / 255.0)
    }

    fn outline(&mut self, path: &usvg::Path) -> &mut Content {
        let mut pen = Point::zero();
        for segment in path.data().segments() {
            match segment {
                PathSegment::MoveTo(Point { x, y }) => self.content.move_to(x, y),
                PathSegment::LineTo(Point { x, y }) => self.content.line_to(x, y),
                // Letters have these, and PDF has only cubic curves.
                PathSegment::QuadTo(control, end) => {
                    let near =
                        |own: Point| [(own.x + 2.0 * control.x) / 3.0, (own.y + 2.0 * control.y) / 3.0];
                    let [a, b] = [pen, end].map(near);
                    self.content.cubic_to(a[0], a[1], b[0], b[1], end.x, end.y)
                }
                PathSegment::CubicTo(a, b, end) => self.content.cubic_to(a.x, a.y, b.x, b.y, end.x, end.y),
                PathSegment::Close => self.content.close_path(),
            };
            if let PathSegment::MoveTo(end)
            | PathSegment::LineTo(end)
            | PathSegment::QuadTo(_, end)
            | PathSegment::CubicTo(_, _, end) = segment
            {
                pen = end;
            }
        }
        &mut self.content
    }

    /// Shows one level line of glyphs, each moved from where the last one ends to where the layout put it.
    fn text(&mut self, span: &usvg::layout::Span) {
        let (Some(fill), Some(first)) = (&span.fill, span.positioned_glyphs.first()) else { return };
        let size = span.font_size.get();
        let Transform { tx: mut pen, ty: baseline, .. } = first.transform();
        let [red, green, blue] = self.begin(fill.paint(), fill.opacity());
        self.content.set_fill_rgb(red, green, blue).begin_text().set_font(FONT, size);
        self.content.set_text_matrix([1.0, 0.0, 0.0, -1.0, pen, baseline]);
        let mut operation = self.content.show_positioned();
        let mut items = operation.items();
        for glyph in &span.positioned_glyphs {
            let number = self.glyphs.remap(glyph.id.0);
            self.letters.entry(number).or_insert_with(|| glyph.text.clone());
            let place = glyph.transform().tx;
            let kerning = (1000.0 * (pen - place) / size).round();
            if kerning != 0.0 {
                items.adjust(kerning);
            }
            items.show(Str(&number.to_be_bytes()));
            pen += (advance(glyph.id.0) - kerning) * size / 1000.0;
        }
        items.finish();
        operation.finish();
        self.content.end_text().restore_state();
    }

    /// Writes the glyphs that the page uses as a composite TrueType font, and returns that.
    fn embed_font(&self, file: &mut Pdf, next: &mut Ref) -> Result<Ref, Error> {
        let [font, descendant, descriptor, program, to_unicode] = [(); 5].map(|()| next.bump());
        let subset = subsetter::subset(dejavu::sans::regular(), 0, &self.glyphs).map_err(cannot_draw)?;
        // Subsets that meet in one paper need different tags, of six capitals.
        let checksum = crc32c::crc32c(&subset);
        let tag: String =
            (0..6).map(|at| char::from(b'A' + (checksum / 26_u32.pow(at) % 26) as u8)).collect();
        let name = format!("{tag}+DejaVuSans");
        let name = Name(name.as_bytes());
        (file.type0_font(font).base_font(name).encoding_predefined(Name(b"Identity-H")))
            .descendant_font(descendant)
            .to_unicode(to_unicode);
        (file.cid_font(descendant).subtype(CidFontType::Type2).base_font(name).system_info(IDENTITY))
            .font_descriptor(descriptor)
            .cid_to_gid_map_predefined(Name(b"Identity"))
            .widths()
            .consecutive(0, self.glyphs.remapped_gids().map(advance));
        let ttf_parser::Rect { x_min, y_min, x_max, y_max } = FACE.global_bounding_box();
        let [left, bottom, right, top] = [x_min, y_min, x_max, y_max].map(thousandths);
        (file.font_descriptor(descriptor).name(name).flags(FontFlags::SYMBOLIC))
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(thousandths(FACE.ascender()))
            .descent(thousandths(FACE.descender()))
            .cap_height(729.0)
            .stem_v(95.0)
            .font_file2(program);
        file.stream(program, &deflate(&subset)?)
            .filter(Filter::FlateDecode)
            .pair(Name(b"Length1"), subset.len() as i32);
        let mut map = UnicodeCmap::new(Name(b"Letters"), IDENTITY);
        for (&number, letters) in self.letters.iter().filter(|(_, letters)| !letters.is_empty()) {
            map.pair_with_multiple(number, letters.chars());
        }
        file.stream(to_unicode, &map.finish());
        Ok(font)
    }
}

fn state_name(percent: u8) -> String {
    format!("Opacity{percent}")
}

fn matrix(Transform { sx, ky, kx, sy, tx, ty }: Transform) -> [f32; 6] {
    // A right angle leaves a cosine that is not quite zero.
    [sx, ky, kx, sy, tx, ty].map(|number| (number * 1e4).round() / 1e4)
}

/// A length of the font's, in thousandths of its size.
fn thousandths(length: impl Into<f32>) -> f32 {
    1000.0 * length.into() / f32::from(FACE.units_per_em())
}

fn advance(glyph: u16) -> f32 {
    thousandths(FACE.glyph_hor_advance(GlyphId(glyph)).unwrap_or(0)).round()
}

fn deflate(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).map_err(cannot_draw)
}
