//! Drawing: SVG text, and from it pixels or PDF. The font is built in, so that no machine needs one.

mod axis;
mod chart;
mod figure;
mod film;
mod footage;
mod frame;
mod legend;
mod limits;
mod pdf;
mod strips;
mod style;
mod text;
mod trial;
mod view;
mod width;

use std::sync::{Arc, LazyLock};

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, fontdb};

pub(crate) use self::chart::{Print, chart, chart_at};
pub(crate) use self::figure::{Figure, Marks, Series, Shade};
pub(crate) use self::film::{last_frame, side_by_side};
pub(crate) use self::footage::footage;
pub(crate) use self::limits::Limits;
pub(crate) use self::pdf::pdf;
pub(crate) use self::strips::Strips;
pub(crate) use self::style::{COLOURS, Stroke};
pub(crate) use self::text::missing_letter;
pub(crate) use self::trial::trial;
pub(crate) use self::width::{FontSize, Width};
use crate::Error;

/// Verdana has nearly DejaVu's widths, and the others are narrower.
pub(crate) const FONT: &str = "DejaVu Sans, Verdana, Helvetica, Arial, sans-serif";

/// Holds the one font, which is the first of [`FONT`].
static OPTIONS: LazyLock<usvg::Options> = LazyLock::new(|| {
    let mut options = usvg::Options { dpi: width::UNITS_PER_INCH as f32, ..usvg::Options::default() };
    options.fontdb_mut().load_font_source(fontdb::Source::Binary(Arc::new(dejavu::sans::regular())));
    options
});

/// `text` as the content of an element or of a quoted attribute, in XML or HTML.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", letter as u32),
            // XML has no way to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// A whole picture on white, with `body` inside.
pub(crate) fn svg(width: f64, height: f64, title: &str, body: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" role=\"img\" font-family=\"{FONT}\" font-size=\"12\" fill=\"#222\">\n\
         <title>{}</title>\n<rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{body}</svg>\n",
        escape(title)
    )
}

/// The same picture, with the shapes of its letters in place of text.
pub(crate) fn outlined(svg: &str) -> Result<String, Error> {
    let tree = usvg::Tree::from_str(svg, &OPTIONS).map_err(cannot_draw)?;
    let text = tree.to_string(&usvg::WriteOptions { coordinates_precision: 2, ..Default::default() });
    // It is written without the size in inches.
    let [header, body] = [svg, &text].map(|whole| whole.find('>').map_or(0, |at| at + 1));
    Ok([&svg[..header], &text[body..]].concat())
}

fn rasterise(svg: &str, scale: f32) -> Result<Pixmap, Error> {
    let tree = usvg::Tree::from_str(svg, &OPTIONS).map_err(cannot_draw)?;
    let [width, height] =
        [tree.size().width(), tree.size().height()].map(|side| (side * scale).round() as u32);
    let mut pixels = Pixmap::new(width, height).ok_or_else(|| cannot_draw("it is too large"))?;
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
    Ok(pixels)
}

pub(crate) fn png(svg: &str, scale: f32) -> Result<Vec<u8>, Error> {
    rasterise(svg, scale)?.encode_png().map_err(cannot_draw)
}

fn cannot_draw(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot draw the picture: {cause}"))
}
