//! The second link: rewrites copies of the objects, links them, checks the result and delivers it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::check::check;
use super::command::{Argument, LinkCommand, other_linker};
use super::driver;
use super::files::{self, unwritable};
use super::first::{FirstLink, Overload, Run, defines_overload, keep_overloads};
use super::inputs::{Source, canonical};
use super::map;
use super::options::Role;
use super::side_files::{self, Renames};
use crate::error::InputError;
use crate::hash::Map;
use crate::native::debug::DebugInfo;
use crate::native::edits::Edits;
use crate::native::objects::archive::{self, Content};
use crate::native::objects::bytes::Bytes;
use crate::native::objects::function::Extent;
use crate::native::objects::index::IndexedObject;
use crate::native::rewrite::object::{self, Hints};
use crate::native::rewrite::tasks::{self, TaskId, Tasks, misfit};
use crate::native::rewrite::{bypass, description};
use crate::native::target::Target;

/// An object or an archive in which something changes.
struct EditedFile<'a> {
    source: &'a Source,
    /// By member.
    objects: BTreeMap<usize, EditedObject<'a>>,
}

struct EditedObject<'a> {
    indexed: &'a IndexedObject,
    functions: Vec<(TaskId, Extent)>,
}

impl FirstLink<'_> {
    /// Writes the user's output with these edits. `cold_hint` is what cold allocations pass.
    ///
    /// `allocator` is empty, or brings every hinted function that the edits call.
    pub fn finish(
        &self,
        target: &Target,
        debug_info: &DebugInfo,
        edits: &Edits,
        cold_hint: u8,
        allocator: &[Argument],
    ) -> Result<(), InputError> {
        let is_editable = |address| self.hazards(target, address).editing.is_none();
        let bypasses = bypass::find(target, &edits.guards, is_editable);
        let tasks = tasks::from_edits(target, edits, &bypasses)?;
        let hints = Hints {
            value: cold_hint,
            is_linked: &|function| {
                !allocator.is_empty() || self.overload(target, function) == Overload::Linked
            },
        };

        let edited = self.edited_files(target, &tasks)?;
        let write = |(number, file): (usize, &EditedFile)| {
            let copy = self
                .scratch
                .place_for(&format!("copy{number}"), &file.source.path)?;
            file.write(&copy, &tasks, &hints)?;
            Ok(copy)
        };
        let copies = edited.par_iter().enumerate().map(write);
        let (copies, description) = rayon::join(
            || copies.collect::<Result<Vec<PathBuf>, InputError>>(),
            || description::describe(debug_info, &tasks),
        );
        let copies = copies?;

        let mut command = self.command.clone();
        command.arguments.extend_from_slice(allocator);
        if let Some(description) = description? {
            let path = self.scratch.path().join("clones.o");
            files::write(&path, &description)?;
            command.arguments.push(Argument::input(&path));
            let keep = format!("--undefined={}", description::ANCHOR);
            command.arguments.push(Argument::for_linker(keep));
        }
        let mut renames = Renames::new(self.scratch);
        for (file, copy) in edited.iter().zip(&copies) {
            for index in self.origins.inputs.arguments_naming(&file.source.path) {
                command.arguments[index] = Argument::input(copy);
            }
            renames.add(copy, &file.source.path);
        }
        self.add_options(&mut command, target, &tasks);
        self.link_and_deliver(&command, &tasks, renames)
    }

    /// In the order of their first tasks.
    fn edited_files(
        &self,
        target: &Target,
        tasks: &Tasks,
    ) -> Result<Vec<EditedFile<'_>>, InputError> {
        let find = |task: &tasks::Task| {
            let function = target.function_at(task.address);
            let function = function.expect("tasks are checked against the target");
            let origin = self.origins.find(function);
            origin.map_err(|hazard| misfit(task.address, hazard.reason()))
        };
        let origins = tasks.rows().par_iter().map(find).collect::<Vec<_>>();

        let mut files: Vec<EditedFile> = Vec::new();
        let mut file_by_path = Map::default();
        let mut file_by_spelling = Map::default();
        for (id, origin) in tasks.ids().zip(origins) {
            let origin = origin?;
            let path = &origin.source.path;
            let number = *file_by_spelling
                .entry(path.as_os_str())
                .or_insert_with(|| *file_by_path.entry(canonical(path)).or_insert(files.len()));
            if number == files.len() {
                files.push(EditedFile {
                    source: origin.source,
                    objects: BTreeMap::new(),
                });
            }
            let object = files[number]
                .objects
                .entry(origin.member)
                .or_insert(EditedObject {
                    indexed: origin.object,
                    functions: Vec::new(),
                });
            object.functions.push((id, origin.extent));
        }
        Ok(files)
    }

    fn add_options(&self, command: &mut LinkCommand, target: &Target, tasks: &Tasks) {
        // The same members must come from the archives. But GNU ld would export a name that stays undefined.
        let mut defined = self.allocation_functions.clone();
        defined.retain(|function| defines_overload(target, function));
        command.arguments.extend(keep_overloads(&defined));

        // A caller that is folded into another would share the return address that a guard tests.
        if command
            .value(Role::Fold)
            .is_some_and(|level| level != "none")
        {
            let guards = tasks.rows().iter().flat_map(|task| &task.guards);
            let mut callers: Vec<String> = guards.map(|guard| guard.caller.to_string()).collect();
            callers.sort_unstable();
            callers.dedup();
            for caller in callers {
                let option = format!("--keep-unique={caller}");
                command.arguments.push(Argument::for_linker(option));
            }
        }
    }

    fn link_and_deliver(
        &self,
        command: &LinkCommand,
        tasks: &Tasks,
        mut renames: Renames,
    ) -> Result<(), InputError> {
        let output = self.original.output();
        let link = |path: &Path| {
            let run = Run::new(command, path.into(), self.scratch)?;
            run.require_success("the link of the rewritten objects")
        };
        let staged = self.scratch.place_for("second", output)?;
        renames.add(&staged, output);
        let run = link(&staged)?;
        if !self.scratch.is_named_in(&run.read()?.0) {
            self.accept(&run, tasks, &renames)?;
            return files::deliver(&staged, output);
        }
        // The output holds its own path, as lld's symbol versions do without a soname.
        files::replace(output, || self.accept(&link(output)?, tasks, &renames))
    }

    /// Checks a link's output, and delivers all else that it wrote.
    fn accept(&self, run: &Run, tasks: &Tasks, renames: &Renames) -> Result<(), InputError> {
        let (output, map_text) = run.read()?;
        let file = ::object::File::parse(&*output).map_err(|_| other_linker())?;
        let collects_garbage = self
            .command
            .words()
            .any(|word| word.ends_with("-gc-sections"));
        check(&file, &map::labels(&map_text), tasks, collects_garbage)?;

        let original = self.original;
        if let (Some(path), Some(text)) = (original.value(Role::DependencyFile), &self.dependencies)
        {
            side_files::deliver(text, Path::new(path), self.scratch)?;
        }
        driver::pass_on(&renames.undo(&run.printed.stdout), &[]);
        match original
            .value(Role::Map)
            .or(original.has(Role::PrintMap).then_some("-"))
        {
            None => {}
            Some("-") => driver::pass_on(&renames.undo(&map_text), &[]),
            Some(request) => {
                let path = side_files::map_path(request, original.output());
                side_files::deliver(&renames.undo(&map_text), &path, self.scratch)?;
            }
        }
        Ok(())
    }
}

impl EditedFile<'_> {
    fn write(&self, copy: &Path, tasks: &Tasks, hints: &Hints) -> Result<(), InputError> {
        let rewrite = |(&member, edited): (&usize, &EditedObject)| {
            let bytes = object::rewrite(edited.indexed, &edited.functions, tasks, hints)?;
            Ok((member, bytes))
        };
        let objects = self.objects.par_iter().map(rewrite);
        let objects: Vec<(usize, Vec<u8>)> = objects.collect::<Result<_, InputError>>()?;
        let Some(archive) = &self.source.archive else {
            return files::write(copy, &objects[0].1);
        };
        let mut members = archive.members.clone();
        for (member, bytes) in objects {
            members[member].content = Content::Inside(Bytes::new(bytes));
        }
        let mut file = BufWriter::new(File::create(copy).map_err(unwritable(copy))?);
        archive::write(&members, &archive.index, &mut file).map_err(unwritable(copy))
    }
}
