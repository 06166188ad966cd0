//! Turns a link with IR into one of native objects that gives the same program.
//!
//! A linker lays out the native objects and members in the order in which it loaded them. lld and mold put what
//! LTO compiled last, and GNU ld puts it where the first IR was. Initializers run in that order. Left to itself, a
//! link without the IR would take other members, in another order. So the new command lists them all:
//!
//! ```text
//! main.bc -lz n.o    loads main.bc, libz.a(a.o), libz.a(b.bc), n.o
//! becomes, for lld   claims.o --whole-archive libz.a{a.o} --no-whole-archive n.o lto1.o lto2.o
//! ```

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use object::{Object as _, ObjectKind, ObjectSymbol};

use super::Compiler;
use crate::error::InputError;
use crate::hash::Set;
use crate::native::linker::command::{Argument, LinkCommand, unsupported};
use crate::native::linker::files::{self, Scratch, unwritable};
use crate::native::linker::inputs::{Inputs, Source};
use crate::native::linker::map::{LinkMap, Linker};
use crate::native::linker::options::Role;
use crate::native::linker::origins::Origins;
use crate::native::objects::archive::{self, Member};
use crate::native::objects::bytes::Bytes;
use crate::native::objects::elf::Object;
use crate::native::rewrite::prevail;
use crate::native::target::{Target, is_static};

/// Native inputs that were loaded one after another.
enum Run {
    Object(PathBuf),
    Members(PathBuf, Vec<Member>),
}

/// `with_ir` is the output of `command`, and `origins` come from its `map`.
pub fn native_command(
    command: &LinkCommand,
    compiled: Vec<Bytes>,
    with_ir: &Target,
    map: &LinkMap,
    origins: &Origins,
    scratch: &Scratch,
) -> Result<LinkCommand, InputError> {
    let loaded = Loaded::read(command, &origins.inputs, map)?;
    let mut compiled = match command.has(Role::ExcludeLibraries) {
        true => hide_unexported(compiled, with_ir)?,
        false => compiled,
    };
    let mut arguments = Vec::new();
    let mut place_of_compiled = loaded.runs_before_ir.unwrap_or(0);
    if map.linker != Linker::Gnu {
        let native_won = |name: &[u8]| {
            let mut functions = with_ir.functions_named(name);
            functions.any(|function| origins.is_from_a_file(function))
        };
        let prevailing =
            prevail::make_prevail(with_ir.machine, &compiled, &loaded.objects, native_won)?;
        arguments.push(write_input(scratch, "claims.o", &prevailing.claims)?);
        compiled = prevailing.compiled;
        place_of_compiled = loaded.runs.len();
    }

    let (before, after) = loaded.runs.split_at(place_of_compiled);
    for (number, run) in before.iter().enumerate() {
        arguments.extend(run.arguments(number, scratch)?);
    }
    for (number, bytes) in compiled.iter().enumerate() {
        arguments.push(write_input(scratch, &format!("lto{number}.o"), bytes)?);
    }
    for (number, run) in after.iter().enumerate() {
        arguments.extend(run.arguments(before.len() + number, scratch)?);
    }
    for (index, argument) in command.arguments.iter().enumerate() {
        if !loaded.arguments.contains(&index) {
            arguments.push(argument.clone());
        }
    }
    if map.linker != Linker::Gnu {
        // A version script may name what LTO has dropped. GNU ld allows that as it is.
        arguments.push(Argument::for_linker("--undefined-version"));
    }
    Ok(LinkCommand {
        arguments,
        ..command.clone()
    })
}

/// `--exclude-libs` cannot follow an archive's IR into LTO's objects, but the link with IR shows what it did.
fn hide_unexported(compiled: Vec<Bytes>, with_ir: &Target) -> Result<Vec<Bytes>, InputError> {
    let exports = with_ir.file.dynamic_symbols();
    let exports: Set<&[u8]> = exports
        .filter_map(|symbol| symbol.name_bytes().ok())
        .collect();
    let hide = |bytes| prevail::hide(bytes, |name| !exports.contains(name));
    compiled.into_iter().map(hide).collect()
}

fn write_input(scratch: &Scratch, name: &str, bytes: &[u8]) -> Result<Argument, InputError> {
    let path = scratch.path().join(name);
    files::write(&path, bytes)?;
    Ok(Argument::input(&path))
}

impl Run {
    fn arguments(&self, number: usize, scratch: &Scratch) -> Result<Vec<Argument>, InputError> {
        let (original, members) = match self {
            Self::Object(path) => return Ok(vec![Argument::input(path)]),
            Self::Members(original, members) => (original, members),
        };
        let path = scratch.place_for_copy(&format!("members{number}"), original)?;
        let mut file = BufWriter::new(File::create(&path).map_err(unwritable(&path))?);
        archive::write(members, &[], &mut file).map_err(unwritable(&path))?;
        Ok(vec![
            Argument::for_linker("--whole-archive"),
            Argument::input(&path),
            Argument::for_linker("--no-whole-archive"),
        ])
    }
}

/// A weak symbol that lost its definition would be no error to the linker.
pub fn check_nothing_is_lost(with_ir: &Target, native: &[u8]) -> Result<(), InputError> {
    let native = Target::read(&with_ir.name, native)?;
    let undefined = native.file.symbols().filter(|symbol| symbol.is_undefined());
    let undefined: Set<&[u8]> = undefined
        .filter_map(|symbol| symbol.name_bytes().ok())
        .collect();
    for symbol in with_ir.file.symbols() {
        let name = symbol.name_bytes().unwrap_or_default();
        if symbol.is_definition() && !is_static(&symbol) && undefined.contains(name) {
            return Err(unsupported(
                format!("a link of LTO's objects loses {}", name.escape_ascii()),
                "report this as a bug in coldcall, and compile without -flto until it is fixed",
            ));
        }
    }
    Ok(())
}

/// What the link with IR loaded.
#[derive(Default)]
struct Loaded {
    runs: Vec<Run>,
    runs_before_ir: Option<usize>,
    objects: Vec<Object>,
    /// The indexes of the arguments that `runs` and LTO's objects stand in for.
    arguments: Set<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ir,
    Native,
    /// A shared library, a script, or the line for an archive as a whole.
    Other,
}

impl Loaded {
    fn read(command: &LinkCommand, inputs: &Inputs, map: &LinkMap) -> Result<Self, InputError> {
        let placed: Set<&str> = map.sections.iter().map(|section| section.file).collect();
        let mut loaded = Self::default();
        for name in &inputs.loaded {
            let Ok(source) = inputs.open(name) else {
                continue;
            };
            if inputs.is_embedded(&source.path) {
                continue;
            }
            let arguments = inputs.arguments_naming(&source.path);
            let candidates = source.candidates.iter();
            let kinds: Vec<Kind> = candidates.map(|it| kind(&it.bytes, command)).collect();
            if kinds.iter().all(|&kind| kind == Kind::Ir) {
                if source.archive.is_none() && arguments.is_empty() {
                    return Err(unsupported(
                        format!("it loads the IR in {name} without naming it"),
                        "name the file in the command, not in a linker script",
                    ));
                }
                loaded.runs_before_ir.get_or_insert(loaded.runs.len());
            } else if kinds == [Kind::Native] {
                // The driver adds its own files again: start files, and runtimes ahead of the user's inputs.
                let is_drivers = source.archive.is_none() || loaded.arguments.is_empty();
                if arguments.is_empty() && is_drivers {
                    continue;
                }
                let is_unused_member = map.linker == Linker::Mold
                    && source.archive.is_some()
                    && !placed.contains(name.as_str());
                if is_unused_member {
                    continue;
                }
                loaded.add(source);
            } else if kinds.len() > 1 {
                return Err(unsupported(
                    format!("it mixes IR with {name}, and several members have that name"),
                    "give the archive's members different names",
                ));
            } else {
                continue;
            }
            loaded.arguments.extend(arguments);
        }
        Ok(loaded)
    }

    fn add(&mut self, source: Source) {
        let candidate = &source.candidates[0];
        // An object without symbols is listed, but has nothing to compete with.
        self.objects.extend(Object::parse(candidate.bytes.clone()));
        let Some(archive) = source.archive else {
            self.runs.push(Run::Object(source.path));
            return;
        };
        let member = archive.members[candidate.member].clone();
        let follows_ir = self.runs_before_ir == Some(self.runs.len());
        match self.runs.last_mut() {
            Some(Run::Members(path, members)) if *path == source.path && !follows_ir => {
                members.push(member)
            }
            _ => self.runs.push(Run::Members(source.path, vec![member])),
        }
    }
}

fn kind(bytes: &[u8], command: &LinkCommand) -> Kind {
    let is_object = |file: object::File| file.kind() == ObjectKind::Relocatable;
    if Compiler::of_object(bytes, command).is_some() {
        Kind::Ir
    } else if object::File::parse(bytes).is_ok_and(is_object) {
        Kind::Native
    } else {
        Kind::Other
    }
}
