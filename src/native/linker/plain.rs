//! The user's own link, made in a temporary folder. The final output is held against it.
//!
//! Its words are the user's, with those added that move its outputs, so that a fault in how we read the
//! command cannot reach it. Its messages and its side files are therefore the ones that the user gets.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use super::command::{Argument, LinkCommand};
use super::driver::{self, LinkError, LinkerFailure};
use super::files::{self, Scratch, unreadable};
use super::options::Role;
use super::side_files::{self, Renames};
use crate::error::InputError;

pub struct PlainLink<'a> {
    command: &'a LinkCommand,
    /// Beside the output, so that a full TMPDIR is not taken for a fault of the command.
    folder: Scratch,
    pub output: PathBuf,
    /// A stripped output has no other names for its functions.
    pub map: Option<PathBuf>,
    /// With the user's paths.
    printed: Output,
}

impl<'a> PlainLink<'a> {
    /// `words` are the command as it was given.
    pub(super) fn run(words: &[OsString], command: &'a LinkCommand) -> Result<Self, LinkError> {
        let folder = Scratch::beside(command.output())?;
        let output = folder.place_for("plain", command.output())?;
        let mut added = vec![Argument::for_driver("-o", output.to_string_lossy())];
        if command.has_linker_option(Role::Output) {
            added.push(Argument::for_linker(format!(
                "--output={}",
                output.display()
            )));
        }
        // The map that the user gets is that of the delivered output.
        let needs_map = command.has(Role::Strip) || command.has(Role::Map);
        let map = needs_map.then(|| folder.path().join("map"));
        if map.is_some() {
            added.push(folder.map_option("map"));
        }
        if command.has(Role::DependencyFile) {
            let path = folder.path().join("dependencies");
            added.push(Argument::for_linker(format!(
                "--dependency-file={}",
                path.display()
            )));
        }

        let mut words = words.to_vec();
        if command.has(Role::PrintMap) {
            // No later option takes that one back.
            let rest = command.without(&[Role::PrintMap]);
            words = rest
                .driver
                .iter()
                .chain(rest.words())
                .map(OsString::from)
                .collect();
        }
        words.extend(
            added
                .into_iter()
                .flat_map(|it| it.words)
                .map(OsString::from),
        );
        let mut printed = driver::run_words(&words, None)?;

        let mut renames = Renames::new(&folder);
        renames.add(&output, command.output());
        printed.stdout = renames.undo(&printed.stdout);
        printed.stderr = renames.undo(&printed.stderr);
        if !printed.status.success() {
            return Err(LinkError::Linker(LinkerFailure(printed)));
        }
        Ok(Self {
            command,
            folder,
            output,
            map,
            printed,
        })
    }

    pub(super) fn deliver_side_files(&self) -> Result<(), InputError> {
        let output = self.command.output();
        if let Some(request) = self.command.value(Role::DependencyFile) {
            let path = self.folder.path().join("dependencies");
            let text = fs::read(&path).map_err(unreadable(&path))?;
            let text = side_files::dependencies(&text, output, &self.folder);
            side_files::deliver(&text, Path::new(request), &self.folder)?;
        }
        files::deliver_neighbours(&self.output, output)
    }

    pub(super) fn print_messages(&self) {
        driver::pass_on(&self.printed.stdout, &self.printed.stderr);
    }
}
