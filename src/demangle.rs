//! Functions' names as people read them.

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
    let mut short = String::new();
    let mut depth = 0u32;
    for letter in full.chars() {
        let in_operator = depth == 0
            && short
                .trim_end_matches(['<', '>', '-', '='])
                .ends_with("operator");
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
    let symbol = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(name).ok())
        .flatten();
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
        if self.0.len() > 1 << 16 {
            Err(fmt::Error)
        } else {
            Ok(())
        }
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
            (
                "_ZNSt6vectorIiSaIiEE9push_backERKi",
                "std::vector::push_back",
            ),
            ("_ZN3FoolsEi", "Foo::operator<<"),
            ("_ZN3FooptEv", "Foo::operator->"),
            ("<img src=x>", "<img src=x>"),
        ] {
            assert_eq!(short_name(mangled), short);
        }
    }
}
