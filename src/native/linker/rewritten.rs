//! Rewrites copies of the objects, and makes the command that links them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::command::{Argument, LinkCommand};
use super::files::{self, unwritable};
use super::first::{FirstLink, keep_overloads};
use super::inputs::{Source, canonical};
use super::options::Role;
use super::overloads::defines_overload;
use super::side_files::Renames;
use crate::error::InputError;
use crate::hash::Map;
use crate::native::debug::DebugInfo;
use crate::native::edits::Edits;
use crate::native::objects::archive::{self, Content};
use crate::native::objects::bytes::Bytes;
use crate::native::objects::function::Extent;
use crate::native::objects::references::IndexedObject;
use crate::native::rewrite::object;
use crate::native::rewrite::tasks::{self, TaskId, Tasks, misfit};
use crate::native::rewrite::{bypass, description, divert};
use crate::native::target::Target;

/// What the second link gets, so that something acts on the hints. It is empty if the program does that itself.
#[derive(Clone, Default)]
pub struct Runtime {
    /// Its object, and options for the linker.
    pub arguments: Vec<Argument>,
    /// By object, the functions whose calls it takes, besides those that its options wrap.
    pub diverted: BTreeMap<String, Vec<String>>,
    /// It is safe only if shared libraries can see its definitions of these.
    pub exports: Vec<String>,
}

/// An object or an archive in which something changes.
struct EditedFile<'a> {
    source: &'a Source,
    /// By member.
    objects: BTreeMap<usize, EditedObject<'a>>,
    diverted: BTreeMap<usize, (&'a Bytes, &'a [String])>,
}

struct EditedObject<'a> {
    indexed: &'a IndexedObject,
    functions: Vec<(TaskId, Vec<Extent>)>,
}

pub struct Rewritten<'a> {
    pub(super) first: &'a FirstLink<'a>,
    /// With the copies in place of their originals.
    pub(super) command: LinkCommand,
    pub(super) tasks: Tasks,
    pub(super) renames: Renames<'a>,
    pub(super) has_allocator: bool,
    /// Our own inputs, as the command names them.
    pub(super) added_objects: Vec<String>,
    /// The copies of an allocator's objects. The runtime may use parts of them that the program does not.
    pub(super) diverted_objects: Vec<String>,
    /// The functions whose calls are hinted or wrapped now.
    pub(super) diverted: Vec<String>,
}

impl FirstLink<'_> {
    /// `cold_hint` is what cold allocations pass.
    pub fn rewrite(
        &self,
        target: &Target,
        debug_info: &DebugInfo,
        edits: &Edits,
        cold_hint: u8,
        runtime: &Runtime,
    ) -> Result<Rewritten<'_>, InputError> {
        let is_editable = |address| self.hazards(target, address).editing.is_none();
        let bypasses = bypass::find(target, &edits.guards, is_editable);
        let tasks = tasks::from_edits(target, edits, &bypasses)?;

        let open = |object: &String| self.origins.inputs.open(object);
        let sources = runtime.diverted.keys().map(open);
        let sources = sources.collect::<Result<Vec<Source>, _>>()?;
        let mut edited = self.edited_files(target, &tasks)?;
        for (source, functions) in sources.iter().zip(runtime.diverted.values()) {
            add_diversions(&mut edited, source, functions);
        }
        let write = |(number, file): (usize, &EditedFile)| {
            let copy = self
                .scratch
                .place_for_copy(&format!("copy{number}"), &file.source.path)?;
            file.write(&copy, &tasks, cold_hint)?;
            Ok(copy)
        };
        let copies = edited.par_iter().enumerate().map(write);
        let (copies, description) = rayon::join(
            || copies.collect::<Result<Vec<PathBuf>, InputError>>(),
            || description::describe(target.machine, debug_info, &tasks),
        );
        let copies = copies?;

        let mut command = self.command.clone();
        command.arguments.extend_from_slice(&runtime.arguments);
        if let Some(description) = description? {
            let path = self.scratch.path().join("clones.o");
            files::write(&path, &description)?;
            command.arguments.push(Argument::input(&path));
            let keep = format!("--undefined={}", description::ANCHOR);
            command.arguments.push(Argument::for_linker(keep));
        }
        let added = &command.arguments[self.command.arguments.len()..];
        let inputs = added.iter().filter(|argument| argument.role == Role::Input);
        let added_objects = inputs.map(|argument| argument.value.clone()).collect();
        let words = added.iter().flat_map(|argument| &argument.words);
        let wrapped = words.filter_map(|word| word.strip_prefix("--wrap="));
        let diverted = wrapped
            .chain(tasks::hinted_symbols(&tasks))
            .map(String::from)
            .collect();

        let mut renames = Renames::new(self.scratch);
        let mut diverted_objects = Vec::new();
        for (file, copy) in edited.iter().zip(&copies) {
            if !file.diverted.is_empty() {
                diverted_objects.push(copy.to_string_lossy().into_owned());
            }
            for index in self.origins.inputs.arguments_naming(&file.source.path) {
                command.arguments[index] = Argument::input(copy);
            }
            renames.add(copy, &file.source.path);
        }
        self.keep_defined_overloads(&mut command, target);
        Ok(Rewritten {
            first: self,
            command,
            tasks,
            renames,
            has_allocator: !runtime.arguments.is_empty(),
            added_objects,
            diverted_objects,
            diverted,
        })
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
                    diverted: BTreeMap::new(),
                });
            }
            let object = files[number]
                .objects
                .entry(origin.member)
                .or_insert(EditedObject {
                    indexed: origin.object,
                    functions: Vec::new(),
                });
            object.functions.push((id, origin.pieces));
        }
        Ok(files)
    }

    fn keep_defined_overloads(&self, command: &mut LinkCommand, target: &Target) {
        // The same members must come from the archives. But GNU ld would export a name that stays undefined.
        let mut defined = self.allocation_functions.clone();
        defined.retain(|function| defines_overload(target, function));
        command.arguments.extend(keep_overloads(&defined));
    }
}

fn add_diversions<'a>(
    files: &mut Vec<EditedFile<'a>>,
    source: &'a Source,
    functions: &'a [String],
) {
    let is_same = |file: &EditedFile| canonical(&file.source.path) == canonical(&source.path);
    let number = files.iter().position(is_same).unwrap_or(files.len());
    if number == files.len() {
        files.push(EditedFile {
            source,
            objects: BTreeMap::new(),
            diverted: BTreeMap::new(),
        });
    }
    // A namesake in the archive does not define the functions, and stays as it is.
    for candidate in &source.candidates {
        (files[number].diverted).insert(candidate.member, (&candidate.bytes, functions));
    }
}

impl EditedFile<'_> {
    fn write(&self, copy: &Path, tasks: &Tasks, cold_hint: u8) -> Result<(), InputError> {
        let rewrite = |(&member, edited): (&usize, &EditedObject)| {
            let bytes = object::rewrite(edited.indexed, &edited.functions, tasks, cold_hint)?;
            Ok((member, Bytes::new(bytes)))
        };
        let objects = self.objects.par_iter().map(rewrite);
        let mut objects: BTreeMap<usize, Bytes> = objects.collect::<Result<_, InputError>>()?;
        for (&member, &(original, functions)) in &self.diverted {
            let bytes = objects.remove(&member).unwrap_or_else(|| original.clone());
            objects.insert(member, Bytes::new(divert::divert(bytes, functions)?));
        }
        let Some(archive) = &self.source.archive else {
            return files::write(copy, &objects[&0]);
        };
        let mut members = archive.members.clone();
        for (member, bytes) in objects {
            members[member].content = Content::Inside(bytes);
        }
        let mut file = BufWriter::new(File::create(copy).map_err(unwritable(copy))?);
        archive::write(&members, &archive.index, &mut file).map_err(unwritable(copy))
    }
}
