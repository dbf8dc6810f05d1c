//! Keeps users' words from being read as markup.

/// `text` as a cell of a table in GitHub's Markdown.
pub(super) fn markdown(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '|' | '*' | '_' | '`' | '[' | ']' | '~' | '$' => format!("\\{letter}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escaped).collect()
}

/// The Greek letters from `Α` and from `α`, by their names in TeX's mathematics. Some capitals are Latin ones.
const GREEK_CAPITALS: &str = "A B \\Gamma \\Delta E Z H \\Theta I K \\Lambda M N \\Xi O \\Pi P ? \\Sigma T \\Upsilon \\Phi X \\Psi \\Omega";
const GREEK: &str = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma sigma tau upsilon varphi chi psi omega";

/// `text` as a cell of a `tabular`, for any engine and with no package.
pub(super) fn latex(text: &str) -> String {
    let name = |names: &'static str, first: char, letter: char| {
        names.split(' ').nth(letter as usize - first as usize).unwrap_or_default()
    };
    let mut escaped = String::new();
    for letter in text.chars() {
        escaped += &match letter {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
            '\\' => "\\textbackslash{}".into(),
            '~' => "\\textasciitilde{}".into(),
            '^' => "\\textasciicircum{}".into(),
            '<' => "\\textless{}".into(),
            '>' => "\\textgreater{}".into(),
            '|' => "\\textbar{}".into(),
            '"' => "\\texttt{\\char34}".into(),
            '`' => "\\textasciigrave{}".into(),
            '−' => "$-$".into(),
            '²' => "$^2$".into(),
            // The end of the row above would take these for its own arguments.
            '[' | '*' if escaped.trim().is_empty() => format!("{{{letter}}}"),
            // Two of these would join into one sign.
            '-' | '\'' | ',' if escaped.ends_with(letter) => format!("{{}}{letter}"),
            'Α'..='Ω' => format!("$\\mathrm{{{}}}$", name(GREEK_CAPITALS, 'Α', letter)),
            'α'..='ω' => format!("$\\{}$", name(GREEK, 'α', letter)),
            _ if letter.is_control() || letter.is_whitespace() => " ".into(),
            ' '..='~' | '–' | '—' | '‘' | '’' | '“' | '”' | '…' | '±' | '°' | 'µ' | '·' => {
                letter.into()
            }
            'À'..='ž' if !"ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų".contains(letter) => {
                letter.into()
            }
            // pdfTeX stops at a letter that it has no font for. Only engines that know Unicode have `\Umathchar`.
            _ => format!("\\ifdefined\\Umathchar {letter}\\else U+{:04X}\\fi{{}}", letter as u32),
        };
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_name_is_only_text() {
        assert_eq!(markdown("a|b *c* <i>&\n[d](e)"), r"a\|b \*c\* &lt;i&gt;&amp; \[d\](e)");
        assert_eq!(latex(r"[50%] a_b & \input{x}--"), r"{[}50\%] a\_b \& \textbackslash{}input\{x\}-{}-");
        assert_eq!(
            latex("Γ, λω, é, 中"),
            r"$\mathrm{\Gamma}$, $\lambda$$\omega$, é, \ifdefined\Umathchar 中\else U+4E2D\fi{}"
        );
    }
}
