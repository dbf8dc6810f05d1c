//! The built-in font, and the room that text takes in it.

use std::sync::LazyLock;

use ttf_parser::Face;

pub(super) static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is valid"));

/// The width of `text` at a font size of 1, without kerning. A letter that the font lacks is taken to be square.
pub(super) fn width(text: &str) -> f64 {
    text.chars().map(letter_width).sum()
}

fn letter_width(letter: char) -> f64 {
    let advance = FACE.glyph_index(letter).and_then(|glyph| FACE.glyph_hor_advance(glyph));
    advance.map_or(1.0, |advance| f64::from(advance) / f64::from(FACE.units_per_em()))
}

/// The first letter of `text` that the font lacks.
pub(crate) fn missing_letter(text: &str) -> Option<char> {
    text.chars().find(|letter| !letter.is_control() && FACE.glyph_index(*letter).is_none())
}

/// Cuts `text` into lines that fit `room` at a font size of 1, after a space where there is one.
pub(super) fn wrap(mut text: &str, room: f64) -> Vec<&str> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let mut taken = 0.0;
        let overflow = text.char_indices().find(|&(at, letter)| {
            taken += letter_width(letter);
            taken > room && at > 0 && letter != ' '
        });
        let end = overflow.map_or(text.len(), |(at, _)| text[..at].rfind(' ').map_or(at, |space| space + 1));
        lines.push(text[..end].trim_end());
        text = &text[end..];
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_fit_and_lose_no_letter() {
        assert_eq!(
            wrap("return on held-out tasks", width("held-out tasks")),
            ["return on", "held-out tasks"]
        );
        assert_eq!(wrap("WWWWW", width("WW") + 0.1), ["WW", "WW", "W"]);
        assert_eq!(wrap("ab", 0.0), ["a", "b"]);
        assert_eq!([missing_letter("Γ − é\n"), missing_letter("a 中")], [None, Some('中')]);
    }
}
