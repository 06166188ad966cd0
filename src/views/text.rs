//! Sizes as people read them, and text as Graphviz does.

use std::fmt::{self, Write};

/// Such as `812 B` or `1.8 MB`.
pub fn size(bytes: u64) -> String {
    let mut amount = bytes as f64;
    let mut unit = "B";
    for larger in ["kB", "MB", "GB", "TB", "PB", "EB"] {
        if amount >= 999.95 {
            amount /= 1000.0;
            unit = larger;
        }
    }
    if unit == "B" {
        format!("{bytes} B")
    } else {
        format!("{amount:.1} {unit}")
    }
}

/// Shows text as a quoted DOT string, in which it can only be text. A line feed starts a new line.
pub struct DotString<'a>(pub &'a str);

impl fmt::Display for DotString<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for letter in self.0.chars() {
            match letter {
                '"' => f.write_str("\\\"")?,
                '\\' => f.write_str("\\\\")?,
                '\n' => f.write_str("\\n")?,
                // Graphviz expands entities in plain labels too.
                '&' => f.write_str("&amp;")?,
                _ if letter.is_control() => f.write_char(char::REPLACEMENT_CHARACTER)?,
                _ => f.write_char(letter)?,
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_strings_stay_text() {
        assert_eq!(
            DotString("a\"];\\N&lt;\n").to_string(),
            r#""a\"];\\N&amp;lt;\n""#
        );
    }
}
