//! Users' text: why a file of it cannot be read, and how it is shown in a message.

use super::{Code, InputError};

const SAVE_AS_UTF8: &str = "save it as UTF-8";

/// Most mangled names and paths are shorter.
const LONGEST_WORD: usize = 240;
const LONGEST_MESSAGE: usize = 1500;

/// With its control characters escaped, so that it stays on its line and cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() {
            escaped.extend(letter.escape_default());
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// Printable, and without the middle of any long word or of a long whole.
pub fn shown(text: &str) -> String {
    let whole = without_middle(text, LONGEST_MESSAGE);
    let words: Vec<_> = whole
        .split(' ')
        .map(|word| without_middle(word, LONGEST_WORD))
        .collect();
    printable(&words.join(" "))
}

fn without_middle(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(longest * 2 / 3)];
    let end = &text[text.ceil_char_boundary(text.len() - longest / 4)..];
    format!("{start}…{end}")
}

/// The text without its byte order mark.
pub fn utf8(bytes: &[u8], code: Code) -> Result<&str, InputError> {
    let text =
        str::from_utf8(bytes).map_err(|error| not_utf8(code).at_byte(error.valid_up_to() as u64));
    let text = utf16(bytes, code).map_or(text, Err)?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

pub fn not_utf8(code: Code) -> InputError {
    InputError::new(code, "the text is not UTF-8", SAVE_AS_UTF8)
}

/// A refusal, if the file starts with UTF-16's byte order mark or with ASCII in two bytes a letter.
pub fn utf16(head: &[u8], code: Code) -> Option<InputError> {
    let is_utf16 = match head {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => true,
        [a, 0, b, 0, c, 0, ..] | [0, a, 0, b, 0, c, ..] => [a, b, c]
            .iter()
            .all(|letter| letter.is_ascii_graphic() || letter.is_ascii_whitespace()),
        _ => false,
    };
    is_utf16
        .then(|| InputError::new(code, "the text is UTF-16, not UTF-8", SAVE_AS_UTF8).at_byte(0))
}

/// A refusal, if the parser has stopped at a comment.
pub fn json_comment(text: &[u8], error: &serde_json::Error, code: Code) -> Option<InputError> {
    let line = text
        .split(|&byte| byte == b'\n')
        .nth(error.line().checked_sub(1)?)?;
    let rest = line.get(error.column().checked_sub(1)?..)?;
    let is_comment = error.is_syntax()
        && [&b"//"[..], b"/*", b"#"]
            .iter()
            .any(|start| rest.starts_with(start));
    let refusal = InputError::new(
        code,
        "there is a comment here, and JSON has none",
        "remove the comments",
    );
    is_comment.then(|| refusal.at(format!("line {}, column {}", error.line(), error.column())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_value_stays_short_and_on_its_line() {
        assert_eq!(shown("a\nb \x1b[31m"), r"a\nb \u{1b}[31m");
        for filler in ["é", "é "] {
            let error = InputError::new(
                Code::BadPlan,
                format!("the type {} is unknown", filler.repeat(100_000)),
                "",
            );
            assert!(
                error.cause.len() <= LONGEST_MESSAGE
                    && error.cause.starts_with("the type é")
                    && error.cause.ends_with(" is unknown")
            );
        }
    }

    #[test]
    fn encodings_are_named() {
        let cases: [(&[u8], Result<&str, &str>); 5] = [
            (b"\xef\xbb\xbf{}", Ok("{}")),
            (b"\xff\xfe{\0}\0", Err("the text is UTF-16, not UTF-8")),
            (b"\xfe\xff\0{\0}", Err("the text is UTF-16, not UTF-8")),
            (b"{\0 \0}\0", Err("the text is UTF-16, not UTF-8")),
            (b"\"caf\xe9\"", Err("the text is not UTF-8")),
        ];
        for (bytes, expected) in cases {
            let read = utf8(bytes, Code::BadPlan).map_err(|error| error.cause);
            assert_eq!(read, expected.map_err(String::from));
        }
    }

    #[test]
    fn comments_are_told_from_other_faults() {
        let cases = [
            ("// a\n{}", Some("line 1, column 1")),
            ("{\n /* a */ }", Some("line 2, column 2")),
            ("[1] # a", Some("line 1, column 5")),
            ("{,}", None),
        ];
        for (text, place) in cases {
            let error = serde_json::from_str::<serde_json::Value>(text).unwrap_err();
            let refusal = json_comment(text.as_bytes(), &error, Code::BadPlan);
            assert_eq!(
                refusal.and_then(|refusal| refusal.position).as_deref(),
                place,
                "{text}"
            );
        }
    }
}
