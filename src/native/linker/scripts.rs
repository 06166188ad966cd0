//! Finds the objects that a linker script would treat otherwise if they had another path.
//!
//! A copy's path ends as its original's does, so most patterns match both or neither:
//!
//! ```text
//!                            *plugins/*.o   plugins/*.o   */plugins/*.o
//! plugins/a.o                matches        matches
//! /tmp/copy0/plugins/a.o     matches                      matches
//! ```
//!
//! The script's grammar is not read. Every word of it is tried as a pattern, which errs on the safe side.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::command::LinkCommand;
use super::options::Role;
use crate::hash::Set;

/// Inputs with these endings are not opened to see whether they are scripts.
const BINARY_ENDINGS: [&str; 3] = [".o", ".a", ".obj"];

pub struct FilePatterns(Vec<Pattern>);

impl FilePatterns {
    pub fn of(command: &LinkCommand) -> Self {
        let is_binary = |name: &&str| BINARY_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let implicit = command.values(Role::Input).filter(|name| !is_binary(name));
        let names = command.values(Role::Script).chain(implicit);
        let mut pending: Vec<String> = names.map(String::from).collect();

        let mut seen = Set::default();
        let mut patterns = Set::default();
        while let Some(name) = pending.pop() {
            let Some(text) = seen
                .insert(name.clone())
                .then(|| read(&name, command))
                .flatten()
            else {
                continue;
            };
            let words = text.split(|c: char| c.is_whitespace() || "(){}\",;:".contains(c));
            let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
            for pair in words.windows(2).filter(|pair| pair[0] == "INCLUDE") {
                pending.push(pair[1].into());
            }
            patterns.extend(words.iter().filter_map(|word| Pattern::new(word).ok()));
        }
        Self(patterns.into_iter().collect())
    }

    pub fn tell_apart(&self, original: &Path, copy: &Path) -> bool {
        let mut patterns = self.0.iter();
        patterns.any(|pattern| pattern.matches_path(original) != pattern.matches_path(copy))
    }
}

/// `None` unless it is text. Linkers look for a script along the library path too.
fn read(name: &str, command: &LinkCommand) -> Option<String> {
    let folders = command.values(Role::LibraryFolder);
    let in_folders = folders.map(|folder| Path::new(folder).join(name));
    let mut paths = [PathBuf::from(name)].into_iter().chain(in_folders);
    let mut file = paths.find_map(|path| File::open(path).ok())?;

    let mut bytes = Vec::new();
    (&mut file).take(512).read_to_end(&mut bytes).ok()?;
    if bytes.contains(&0) {
        return None;
    }
    file.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
