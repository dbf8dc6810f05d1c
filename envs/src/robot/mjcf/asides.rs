//! Looks over XML before it is parsed: for how deep it is, and for the comments and declarations that
//! MuJoCo skips unread, and that a strict parser can refuse.

/// A comment, a processing instruction or a `DOCTYPE`, by how it starts and ends.
const ASIDES: [(&str, &str); 3] = [("<!--", "-->"), ("<?", "?>"), ("<!DOCTYPE", ">")];

pub(super) struct Survey {
    /// The text with spaces for its asides, so that every line and offset stays where it was.
    pub text: String,
    /// How many elements are open at once, at most.
    pub nesting: usize,
}

/// Reads no tree, so it cannot recurse.
pub(super) fn survey(mut text: &str) -> Survey {
    let mut survey = Survey { text: String::new(), nesting: 0 };
    let mut depth = 0_usize;
    while let Some(start) = text.find('<') {
        survey.text += &text[..start];
        text = &text[start..];
        let through = |(open, close): (&str, &str)| {
            Some(open.len() + text.strip_prefix(open)?.find(close)? + close.len())
        };
        let aside = ASIDES.into_iter().find_map(through);
        let (piece, rest) =
            text.split_at(aside.or(through(("<![CDATA[", "]]>"))).unwrap_or_else(|| tag_length(text)));
        text = rest;
        if aside.is_some() {
            survey.text.extend(piece.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            continue;
        }
        survey.text += piece;
        if piece.starts_with("</") {
            depth = depth.saturating_sub(1);
        } else if !piece.starts_with("<!") && !piece.ends_with("/>") {
            depth += 1;
            survey.nesting = survey.nesting.max(depth);
        }
    }
    survey.text += text;
    survey
}

/// The bytes of `text` through the first `>` that is not within quotes. An aside with no end takes them all.
fn tag_length(text: &str) -> usize {
    let mut open_quote = None;
    for (at, byte) in
        text.bytes().enumerate().take_while(|_| !text.starts_with("<!") && !text.starts_with("<?"))
    {
        match (open_quote, byte) {
            (None, b'>') => return at + 1,
            (None, b'"' | b'\'') => open_quote = Some(byte),
            (Some(quote), _) if quote == byte => open_quote = None,
            _ => {}
        }
    }
    text.len()
}
