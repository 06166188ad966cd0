//! The second link, whose output is checked and then delivered.

use std::path::Path;

use super::command::other_linker;
use super::definitions::Symbols;
use super::equivalence::{Comparison, Intent, Output};
use super::files::unreadable;
use super::options::Role;
use super::plain::PlainLink;
use super::rewritten::Rewritten;
use super::run::Run;
use super::{driver, files, map, read_back, side_files};
use crate::error::InputError;
use crate::native::objects::bytes::Bytes;

pub struct SecondLink<'a> {
    rewritten: Rewritten<'a>,
    run: Run,
}

impl<'a> Rewritten<'a> {
    pub fn link(mut self) -> Result<SecondLink<'a>, InputError> {
        let output = self.first.original.output();
        let staged = self.first.scratch.place_for("second", output)?;
        self.renames.add(&staged, output);
        Ok(SecondLink {
            run: self.link_to(&staged)?,
            rewritten: self,
        })
    }

    fn link_to(&self, output: &Path) -> Result<Run, InputError> {
        let run = Run::new(
            "second",
            &self.command,
            output.into(),
            None,
            self.first.scratch,
        )?;
        run.require_success("the link of the rewritten objects")
    }

    fn intent(&self, plain: &Output) -> Intent<'_> {
        let extends_target = self.first.has_overloads_beyond(&plain.file);
        let diverted = self.diverted.iter().map(|name| name.as_bytes());
        Intent {
            objects: self.added_objects.iter().map(String::as_str).collect(),
            allocator_objects: self.diverted_objects.iter().map(String::as_str).collect(),
            adds_functions: extends_target || !self.diverted.is_empty() || self.has_allocator,
            extends_target,
            diverted: diverted.collect(),
            folds_code: self.command.folds_code(),
            relinks: self.first.has_lto,
        }
    }
}

impl SecondLink<'_> {
    /// Fails unless every call and guard goes where the plan says.
    pub fn read_back(&self) -> Result<(), InputError> {
        let Rewritten { first, tasks, .. } = &self.rewritten;
        let (output, map_text) = self.run.read()?;
        let file = object::File::parse(&*output).map_err(|_| other_linker())?;
        read_back::check(first.machine, &file, &map::labels(&map_text), tasks)
    }

    /// The first of these that shared libraries cannot see in the output, as when a version script hides it.
    pub fn first_hidden<'s>(&self, symbols: &'s [String]) -> Result<Option<&'s str>, InputError> {
        let (output, _) = self.run.read()?;
        let file = object::File::parse(&*output).map_err(|_| other_linker())?;
        let exported = Symbols::of_library(&file).functions;
        let hidden = symbols.iter().find(|symbol| !exported.contains(*symbol));
        Ok(hidden.map(String::as_str))
    }

    /// Fails if the output differs from the plain link in anything that the plan does not explain.
    pub fn compare_with(&self, plain: &PlainLink) -> Result<(), InputError> {
        let first = self.rewritten.first;
        let open = |path: &Path| Bytes::map(path).map_err(unreadable(path));
        let plain_bytes = open(&plain.output)?;
        let plain_map = plain.map.as_deref().map(open).transpose()?;
        let (bytes, map) = self.run.read()?;

        let plain_map = String::from_utf8_lossy(plain_map.as_deref().unwrap_or_default());
        let target_map = String::from_utf8_lossy(&first.map);
        let map = String::from_utf8_lossy(&map);
        let plain = Output::parse(&plain_bytes, &plain_map, first.machine)?;
        let (target, output) = rayon::join(
            || Output::parse(&first.target, &target_map, first.machine),
            || Output::parse(&bytes, &map, first.machine),
        );
        let comparison = Comparison {
            intent: self.rewritten.intent(&plain),
            plain,
            target: target?,
            output: output?,
        };
        let name = first.original.output().to_string_lossy();
        comparison.check().map_err(|error| error.in_file(&name))
    }

    /// The messages and side files are those of the plain link, but for the map.
    pub fn deliver(mut self, plain: &PlainLink) -> Result<(), InputError> {
        let first = self.rewritten.first;
        let output = first.original.output();
        plain.deliver_side_files()?;
        if first.scratch.is_named_in(&self.run.read()?.0) {
            // The output holds its own path, as lld's symbol versions do without a soname.
            files::replace(output, || {
                self.run = self.rewritten.link_to(output)?;
                self.read_back()?;
                self.deliver_map()
            })?;
        } else {
            self.deliver_map()?;
            files::deliver_neighbours(&self.run.output, output)?;
            files::deliver(&self.run.output, output)?;
        }
        plain.print_messages();
        Ok(())
    }

    fn deliver_map(&self) -> Result<(), InputError> {
        let Rewritten { first, renames, .. } = &self.rewritten;
        let original = first.original;
        let to_stdout = original.has(Role::PrintMap).then_some("-");
        let Some(request) = original.value(Role::Map).or(to_stdout) else {
            return Ok(());
        };
        let text = renames.undo(&self.run.read()?.1);
        if request == "-" {
            driver::pass_on(&text, &[]);
            return Ok(());
        }
        let path = side_files::map_path(request, original.output());
        side_files::deliver(&text, &path, first.scratch)
    }
}
