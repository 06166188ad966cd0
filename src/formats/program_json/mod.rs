//! A program as JSON.

mod document;
mod read;
mod write;

pub use read::read;
pub use write::write;

/// Whether a function's name would be taken for its GUID.
fn spells_guid(name: &str) -> bool {
    match name.strip_prefix("0x") {
        Some(digits) => !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit()),
        None => is_decimal(name),
    }
}

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit())
}
