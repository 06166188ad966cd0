//! Names and sizes as people read them.

use std::fmt::{self, Write};

use cpp_demangle::DemangleOptions;

/// The demangled name with its parameters, or the name itself if it is not mangled.
pub fn demangle(name: &str) -> String {
    demangle_with(name, &DemangleOptions::new())
}

/// The demangled name without return type, parameters or template arguments.
pub fn short_name(name: &str) -> String {
    let full = demangle_with(name, &DemangleOptions::new().no_params().no_return_type());
    if full == name {
        return full;
    }
    let (mut short, mut depth) = (String::new(), 0u32);
    for letter in full.chars() {
        let in_operator = depth == 0 && short.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match letter {
            '<' if !in_operator => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
    }
    short
}

fn demangle_with(name: &str, options: &DemangleOptions) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    let mut text = Bounded(String::new());
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, options)) {
        Some(Ok(())) => text.0,
        _ => name.into(),
    }
}

/// Substitutions let a short mangled name stand for an exponentially long one.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 1 << 16 { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Such as `812 B` or `1.8 MB`.
pub fn size(bytes: u64) -> String {
    let (mut amount, mut unit) = (bytes as f64, "B");
    for larger in ["kB", "MB", "GB", "TB", "PB", "EB"] {
        if amount >= 999.95 {
            (amount, unit) = (amount / 1000.0, larger);
        }
    }
    if unit == "B" { format!("{bytes} B") } else { format!("{amount:.1} {unit}") }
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
    fn short_names_drop_templates_and_keep_operators() {
        for (mangled, short) in [
            ("main", "main"),
            ("_Z4leafi", "leaf"),
            ("_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"),
            ("_ZN3FoolsEi", "Foo::operator<<"),
            ("_ZN3FooptEv", "Foo::operator->"),
            ("<img src=x>", "<img src=x>"),
        ] {
            assert_eq!(short_name(mangled), short);
        }
    }

    #[test]
    fn dot_strings_stay_text() {
        assert_eq!(DotString("a\"];\\N&lt;\n").to_string(), r#""a\"];\\N&amp;lt;\n""#);
    }
}
