//! The second link, whose output is checked and then delivered.

use std::path::Path;

use super::command::other_linker;
use super::first::Run;
use super::options::Role;
use super::rewritten::Rewritten;
use super::{driver, files, map, read_back, side_files};
use crate::error::InputError;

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
        let run = Run::new(&self.command, output.into(), self.first.scratch)?;
        run.require_success("the link of the rewritten objects")
    }
}

impl SecondLink<'_> {
    /// Fails unless every call and guard goes where the plan says.
    pub fn read_back(&self) -> Result<(), InputError> {
        let Rewritten { first, tasks, .. } = &self.rewritten;
        let (output, map_text) = self.run.read()?;
        let file = object::File::parse(&*output).map_err(|_| other_linker())?;
        let collects_garbage = (first.command.words()).any(|word| word.ends_with("-gc-sections"));
        read_back::check(
            first.machine,
            &file,
            &map::labels(&map_text),
            tasks,
            collects_garbage,
        )
    }

    pub fn deliver(mut self) -> Result<(), InputError> {
        let first = self.rewritten.first;
        let output = first.original.output();
        if !first.scratch.is_named_in(&self.run.read()?.0) {
            self.deliver_side_files()?;
            return files::deliver(&self.run.output, output);
        }
        // The output holds its own path, as lld's symbol versions do without a soname.
        files::replace(output, || {
            self.run = self.rewritten.link_to(output)?;
            self.read_back()?;
            self.deliver_side_files()
        })
    }

    fn deliver_side_files(&self) -> Result<(), InputError> {
        let Rewritten { first, renames, .. } = &self.rewritten;
        let original = first.original;
        let (_, map_text) = self.run.read()?;
        if let (Some(path), Some(text)) =
            (original.value(Role::DependencyFile), &first.dependencies)
        {
            side_files::deliver(text, Path::new(path), first.scratch)?;
        }
        driver::pass_on(&renames.undo(&self.run.printed.stdout), &[]);
        match original
            .value(Role::Map)
            .or(original.has(Role::PrintMap).then_some("-"))
        {
            None => {}
            Some("-") => driver::pass_on(&renames.undo(&map_text), &[]),
            Some(request) => {
                let path = side_files::map_path(request, original.output());
                side_files::deliver(&renames.undo(&map_text), &path, first.scratch)?;
            }
        }
        Ok(())
    }
}
