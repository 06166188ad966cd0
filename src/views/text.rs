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

/// Exactly, and so in the unit in which a flag gave it: `30 MB` or `32 GiB`.
pub fn limit(bytes: u64) -> String {
    let units = [
        (1 << 40, "TiB"),
        (1_000_000_000_000, "TB"),
        (1 << 30, "GiB"),
        (1_000_000_000, "GB"),
        (1 << 20, "MiB"),
        (1_000_000, "MB"),
        (1 << 10, "KiB"),
        (1000, "kB"),
    ];
    let fits = |&(unit, _): &(u64, &str)| bytes >= unit && bytes.is_multiple_of(unit);
    let (unit, name) = units.into_iter().find(fits).unwrap_or((1, "B"));
    format!("{} {name}", bytes / unit)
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
