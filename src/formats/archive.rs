//! `ar` archives.

use object::read::archive::ArchiveFile;

use crate::error::{Code, InputError};

pub struct Member<'a> {
    pub name: String,
    pub bytes: &'a [u8],
}

/// Whether a file that starts so is an archive, thin or not.
pub fn recognizes(head: &[u8]) -> bool {
    head.starts_with(&object::archive::MAGIC) || head.starts_with(&object::archive::THIN_MAGIC)
}

/// The files in an archive, without the archive's own tables.
pub fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>, InputError> {
    if bytes.starts_with(&object::archive::THIN_MAGIC) {
        return Err(InputError::new(
            Code::ThinArchive,
            "a thin archive holds only paths",
            "send the objects that it lists",
        ));
    }
    let mut members = Vec::new();
    let mut next_header = object::archive::MAGIC.len() as u64;
    let archive = ArchiveFile::parse(bytes).map_err(|error| damaged(error, next_header))?;
    for member in archive.members() {
        let member = member.map_err(|error| damaged(error, next_header))?;
        let (start, size) = member.file_range();
        members.push(Member {
            name: format!("{:.LONGEST_NAME$}", String::from_utf8_lossy(member.name())),
            bytes: member.data(bytes).map_err(|error| damaged(error, start))?,
        });
        next_header = (start + size).next_multiple_of(2);
    }
    Ok(members)
}

const LONGEST_NAME: usize = 4096;

fn damaged(error: object::Error, offset: u64) -> InputError {
    let cause = format!("the archive is cut short or damaged ({error})");
    InputError::new(
        Code::BadArchive,
        cause,
        "send the file whole, as the archiver wrote it",
    )
    .at_byte(offset)
}
