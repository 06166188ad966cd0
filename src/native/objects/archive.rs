//! Reads a static library, thin or not, and writes one with some members replaced.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;

use super::bytes::Bytes;
use super::elf::damaged;
use crate::error::InputError;
use crate::hash::Map;

const HEADER_SIZE: usize = 60;

pub struct Archive {
    pub members: Vec<Member>,
    /// The symbol index, by which GNU ld picks members.
    pub index: Vec<IndexEntry>,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Inside(Bytes),
    /// A thin archive holds only paths.
    File(PathBuf),
}

#[derive(PartialEq)]
pub struct IndexEntry {
    symbol: Vec<u8>,
    member: usize,
}

impl Member {
    pub fn bytes(&self) -> io::Result<Bytes> {
        match &self.content {
            Content::Inside(bytes) => Ok(bytes.clone()),
            Content::File(path) => Bytes::map(path),
        }
    }
}

impl Archive {
    /// The paths in a thin archive start from `folder`.
    pub fn parse(bytes: &Bytes, folder: &Path) -> Result<Self, InputError> {
        let file = ArchiveFile::parse(&**bytes).map_err(damaged)?;
        let mut members = Vec::new();
        let mut member_at = Map::default();
        for member in file.members() {
            let member = member.map_err(damaged)?;
            let name = String::from_utf8_lossy(member.name()).into_owned();
            let (offset, size) = member.file_range();
            let content = if member.is_thin() {
                Content::File(folder.join(&name))
            } else {
                let part = bytes.part(offset, size);
                Content::Inside(part.ok_or_else(|| damaged("a member is cut short"))?)
            };
            // The header's place identifies a member, since names can repeat.
            member_at.insert(member.header().map(address_of), members.len());
            members.push(Member { name, content });
        }

        let mut index = Vec::new();
        for symbol in file.symbols().map_err(damaged)?.into_iter().flatten() {
            let symbol = symbol.map_err(damaged)?;
            let member = file.member(symbol.offset()).map_err(damaged)?;
            let member = member_at.get(&member.header().map(address_of));
            index.push(IndexEntry {
                symbol: symbol.name().to_vec(),
                member: *member.ok_or_else(|| damaged("its index names no member"))?,
            });
        }
        Ok(Self { members, index })
    }
}

fn address_of(header: &object::archive::Header) -> usize {
    std::ptr::from_ref(header).addr()
}

/// Writes a GNU archive that holds every member itself.
///
/// The index is not made anew. With the old one, the linker takes the same members in the same order.
pub fn write(members: &[Member], index: &[IndexEntry], out: &mut impl Write) -> io::Result<()> {
    let mut names = Vec::new();
    let mut contents = Vec::new();
    for member in members {
        contents.push((format!("/{}", names.len()), member.bytes()?));
        let file_name = member.name.rsplit('/').next().unwrap_or_default();
        writeln!(names, "{file_name}/")?;
    }

    let word = size_of::<u64>();
    let entries = index.iter().map(|entry| word + entry.symbol.len() + 1);
    let index_size = word + entries.sum::<usize>();
    let stored_size = |size: usize| HEADER_SIZE + size.next_multiple_of(2);
    let mut offset =
        object::archive::MAGIC.len() + stored_size(index_size) + stored_size(names.len());
    let mut offsets = Vec::new();
    for (_, bytes) in &contents {
        offsets.push(offset as u64);
        offset += stored_size(bytes.len());
    }

    let mut table = Vec::with_capacity(index_size);
    table.extend((index.len() as u64).to_be_bytes());
    for entry in index {
        table.extend(offsets[entry.member].to_be_bytes());
    }
    for entry in index {
        table.extend(&entry.symbol);
        table.push(0);
    }

    out.write_all(&object::archive::MAGIC)?;
    write_member("/SYM64/", &table, out)?;
    write_member("//", &names, out)?;
    for (name, bytes) in &contents {
        write_member(name, bytes, out)?;
    }
    out.flush()
}

fn write_member(name: &str, bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
    let date_owner_group_mode = "0           0     0     644     ";
    writeln!(out, "{name:16}{date_owner_group_mode}{:<10}`", bytes.len())?;
    out.write_all(bytes)?;
    out.write_all(&b"\n"[..bytes.len() % 2])
}
