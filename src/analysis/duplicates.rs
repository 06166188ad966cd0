//! Notices a file that an upload holds twice.

use std::io::{self, Read};

use crate::error::{Warning, WarningCode};
use crate::formats::some_of;
use crate::formats::symbols::Binary;
use crate::hash::Map;
use crate::thinlto::Objects;

#[derive(Default)]
pub struct Duplicates {
    /// The first profile with each content.
    profiles: Map<blake3::Hash, String>,
    repeated_profiles: Vec<(String, String)>,
    repeated_recordings: Vec<(String, String)>,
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

impl Duplicates {
    pub fn note(&mut self, name: &str, profile: &[u8]) {
        self.note_hash(name, blake3::hash(profile));
    }

    /// Whether it is the first with this content.
    pub fn is_new_recording(&mut self, name: &str, recording: &[u8]) -> bool {
        let first = self.profiles.insert(blake3::hash(recording), name.into());
        let is_new = first.is_none();
        (self.repeated_recordings).extend(first.map(|first| (name.into(), first)));
        is_new
    }

    pub fn watch<R>(&self, stream: R) -> Watched<R> {
        Watched {
            stream,
            hasher: blake3::Hasher::new(),
        }
    }

    pub fn note_stream<R>(&mut self, name: &str, profile: Watched<R>) {
        self.note_hash(name, profile.hasher.finalize());
    }

    fn note_hash(&mut self, name: &str, hash: blake3::Hash) {
        match self.profiles.get(&hash) {
            Some(first) => self.repeated_profiles.push((name.into(), first.clone())),
            None => drop(self.profiles.insert(hash, name.into())),
        }
    }

    pub fn warnings(
        self,
        objects: &Objects,
        binaries: &[Binary],
    ) -> impl Iterator<Item = Warning> + use<> {
        let mut unused = [objects.repeated.clone(), self.repeated_recordings].concat();
        let mut seen = Map::default();
        for binary in binaries.iter().filter(|binary| !binary.build_id.is_empty()) {
            // A stripped file and its debug file are two files.
            if let Some(first) =
                seen.insert((&binary.build_id, binary.has_debug_info), &binary.name)
            {
                unused.push((binary.name.clone(), first.clone()));
            }
        }
        [
            warning(self.repeated_profiles, "their bytes are counted twice"),
            warning(unused, "only one of each is used"),
        ]
        .into_iter()
        .flatten()
    }
}

fn warning(pairs: Vec<(String, String)>, consequence: &str) -> Option<Warning> {
    let names = some_of(
        pairs
            .iter()
            .map(|(second, first)| format!("{second} is the same as {first}")),
    );
    let message = format!("some files were sent twice, and {consequence}: {names}");
    (!pairs.is_empty())
        .then(|| Warning::new(WarningCode::DuplicateFile, message, "send each file once"))
}
