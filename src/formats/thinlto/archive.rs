//! `ar` archives, in the GNU and BSD dialects.

use super::SEND_WHOLE;
use crate::error::{Code, InputError};

pub const MAGIC: &[u8] = b"!<arch>\n";
pub const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_SIZE: usize = 60;
const LONGEST_NAME: usize = 4096;

/// Each member's name and bytes, without the archive's own tables.
pub fn members(bytes: &[u8]) -> Result<Vec<(String, &[u8])>, InputError> {
    if bytes.starts_with(THIN_MAGIC) {
        return Err(InputError::new(
            Code::ThinArchive,
            "a thin archive holds only paths",
            "send the objects that it lists",
        ));
    }
    let (mut members, mut long_names, mut at) = (Vec::new(), &[][..], MAGIC.len());
    while at < bytes.len() {
        let fault =
            |cause: &str| InputError::new(Code::BadArchive, cause, SEND_WHOLE).at_byte(at as u64);
        let (header, rest) = bytes[at..]
            .split_at_checked(HEADER_SIZE)
            .ok_or_else(|| fault("a header is cut short"))?;
        let size =
            decimal(&header[48..58]).ok_or_else(|| fault("a member's size is not a number"))?;
        let data = rest
            .get(..size)
            .ok_or_else(|| fault("a member is cut short"))?;
        match header[..16].trim_ascii_end() {
            b"/" | b"/SYM64/" => {}
            b"//" => long_names = data,
            field => {
                let (name, data) = name_and_data(field, data, long_names)
                    .ok_or_else(|| fault("a name is missing"))?;
                if !name.starts_with(b"__.SYMDEF") {
                    members.push((String::from_utf8_lossy(name).into(), data));
                }
            }
        }
        at += HEADER_SIZE + size.next_multiple_of(2);
    }
    Ok(members)
}

fn name_and_data<'a>(
    field: &'a [u8],
    data: &'a [u8],
    long_names: &'a [u8],
) -> Option<(&'a [u8], &'a [u8])> {
    let (name, data) = if let Some(length) = field.strip_prefix(b"#1/") {
        data.split_at_checked(decimal(length)?)?
    } else if let Some(offset) = field.strip_prefix(b"/") {
        (long_names.get(decimal(offset)?..)?, data)
    } else {
        (field, data)
    };
    let name = name[..name.len().min(LONGEST_NAME)]
        .split(|&byte| byte == 0 || byte == b'\n')
        .next()?;
    Some((name.strip_suffix(b"/").unwrap_or(name), data))
}

fn decimal(field: &[u8]) -> Option<usize> {
    str::from_utf8(field).ok()?.trim().parse().ok()
}
