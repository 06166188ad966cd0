//! Notices a file that an upload holds twice, so that it counts once.

use std::io::{self, Read};

use crate::error::{Warning, WarningCode};
use crate::formats::some_of;
use crate::formats::symbols::Binary;
use crate::hash::Map;
use crate::thinlto::Objects;

#[derive(Default)]
pub struct Duplicates {
    /// The first file with each content.
    firsts: Map<blake3::Hash, String>,
    /// Each repeat, with the file that it repeats.
    repeats: Vec<(String, String)>,
}

/// Hashes what is read from it.
pub struct Watched<R> {
    stream: R,
    hasher: blake3::Hasher,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.hasher.update(&buffer[..length]);
        Ok(length)
    }
}

impl<R> Watched<R> {
    pub fn new(stream: R) -> Self {
        Self {
            stream,
            hasher: blake3::Hasher::new(),
        }
    }

    pub fn hash(&self) -> blake3::Hash {
        self.hasher.finalize()
    }
}

impl Duplicates {
    /// Whether no earlier file had the content with this hash.
    pub fn is_new(&mut self, name: &str, content: blake3::Hash) -> bool {
        let Some(first) = self.firsts.get(&content) else {
            self.firsts.insert(content, name.into());
            return true;
        };
        self.repeats.push((name.into(), first.clone()));
        false
    }

    /// Objects and binaries are told apart by their own ids.
    pub fn warning(self, objects: &Objects, binaries: &[Binary]) -> Option<Warning> {
        let mut repeats = [self.repeats, objects.repeated.clone()].concat();
        let mut seen = Map::default();
        for binary in binaries.iter().filter(|binary| !binary.build_id.is_empty()) {
            // A stripped file and its debug file are two files.
            if let Some(first) =
                seen.insert((&binary.build_id, binary.has_debug_info), &binary.name)
            {
                repeats.push((binary.name.clone(), first.clone()));
            }
        }
        let describe =
            |(second, first): &(String, String)| format!("{second} is the same as {first}");
        let names = some_of(repeats.iter().map(describe));
        let message = format!("some files were sent twice, and only one of each is used: {names}");
        (!repeats.is_empty())
            .then(|| Warning::new(WarningCode::DuplicateFile, message, "send each file once"))
    }
}
