//! The first link, which makes the target in a temporary folder.

use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::OnceLock;

use object::{Object, ObjectKind, ObjectSymbol};

use super::command::{Argument, LinkCommand, other_linker, unsupported};
use super::driver::{self, LinkError, LinkerFailure};
use super::files::{Scratch, unreadable};
use super::inputs::{Inputs, without_trace};
use super::lto;
use super::map::{self, LinkMap};
use super::options::Role;
use super::origins::Origins;
use super::side_files::{self, Renames};
use crate::error::{Code, InputError};
use crate::formats::Limits;
use crate::hash::Set;
use crate::native::debug::{self, DebugFiles, DebugInfo};
use crate::native::hazard::{Hazard, Hazards};
use crate::native::machine::Machine;
use crate::native::objects::bytes::Bytes;
use crate::native::objects::function;
use crate::native::target::{Target, machine_of};
use crate::profile::{ALLOCATION_FUNCTIONS, AllocationFunction};

/// Each link chooses these for itself.
const OUTPUTS: [Role; 4] = [
    Role::Output,
    Role::Map,
    Role::PrintMap,
    Role::DependencyFile,
];
/// The target keeps its symbols and its debug info, and each function keeps an address to itself.
const NOT_FOR_TARGET: [Role; 2] = [Role::Strip, Role::Fold];

/// What both links get besides the user's command.
pub struct Additions {
    /// Words for the driver, such as objects and libraries. They go after the user's.
    pub arguments: Vec<String>,
    /// The functions that may be hinted. Their overloads are kept, and taken from archives.
    pub allocation_functions: Vec<&'static AllocationFunction>,
}

impl Default for Additions {
    fn default() -> Self {
        Self {
            arguments: Vec::new(),
            allocation_functions: ALLOCATION_FUNCTIONS.iter().collect(),
        }
    }
}

/// Whether a call of an allocation function can be hinted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overload {
    /// The target defines the hinted overload, or a shared library of the link does.
    Linked,
    /// The output is a shared library. It uses the overload if the loader finds one.
    LeftToLoader,
    Missing,
}

pub struct FirstLink<'a> {
    /// As the user gave it.
    pub(super) original: &'a LinkCommand,
    /// With the additions, with native objects in place of bitcode, and without outputs.
    pub(super) command: LinkCommand,
    pub(super) scratch: &'a Scratch,
    pub(super) origins: Origins,
    pub(super) machine: &'static dyn Machine,
    /// The text of the dependency file, if the user asked for one.
    pub(super) dependencies: Option<Vec<u8>>,
    pub(super) allocation_functions: Vec<&'static AllocationFunction>,
    /// In the temporary folder.
    pub target_path: PathBuf,
    target: Bytes,
    in_shared_libraries: OnceLock<Set<&'static str>>,
}

/// One run of the linker, with its output and map in a folder of their own.
pub struct Run {
    pub output: PathBuf,
    pub map: PathBuf,
    pub printed: Output,
}

impl Run {
    pub fn new(
        command: &LinkCommand,
        output: PathBuf,
        scratch: &Scratch,
    ) -> Result<Self, InputError> {
        let map = scratch.path().join("map");
        let printed = driver::run(command, &output, &map, scratch)?;
        Ok(Self {
            output,
            map,
            printed,
        })
    }

    /// For a link that the user did not write, whose failure is ours.
    pub fn require_success(self, what: &str) -> Result<Self, InputError> {
        if self.printed.status.success() {
            return Ok(self);
        }
        let messages = driver::messages_in_one_line(&self.printed);
        Err(InputError::new(
            Code::RewriteFailed,
            format!("{what} failed ({}): {messages}", self.printed.status),
            "unless a disk is full, report this as a bug in coldcall; --on-error plain works around it",
        ))
    }

    pub fn read(&self) -> Result<(Bytes, Bytes), InputError> {
        let Ok(output) = Bytes::map(&self.output) else {
            let remedy = "give the command that links the program";
            return Err(unsupported("it wrote no output", remedy));
        };
        Ok((output, Bytes::map(&self.map).map_err(|_| other_linker())?))
    }
}

impl<'a> FirstLink<'a> {
    /// Also returns the linker's messages.
    pub(super) fn run(
        original: &'a LinkCommand,
        additions: Additions,
        scratch: &'a Scratch,
    ) -> Result<(Self, Vec<u8>), LinkError> {
        original.check_supported()?;
        let mut command = original.without(&OUTPUTS);
        let words = [original.driver.clone(), additions.arguments].concat();
        command
            .arguments
            .extend(LinkCommand::parse(&words, |_| None)?.arguments);
        let link = |command: &LinkCommand, folder: &str, extra: Vec<Argument>| {
            let mut command = command.without(&NOT_FOR_TARGET);
            command.arguments.extend(extra);
            command
                .arguments
                .extend(keep_overloads(&additions.allocation_functions));
            command.arguments.push(Argument::for_linker("--trace"));
            Run::new(
                &command,
                scratch.place_for(folder, original.output())?,
                scratch,
            )
        };

        let dependency_file = scratch.path().join("dependencies");
        let mut extra = Vec::new();
        if original.has(Role::DependencyFile) {
            let option = format!("--dependency-file={}", dependency_file.display());
            extra.push(Argument::for_linker(option));
        }
        if original.names_lld() {
            extra.extend(lto::saving_options(original, scratch));
        }
        let mut run = link(&command, "first", extra)?;
        let mut renames = Renames::new(scratch);
        renames.add(&run.output, original.output());
        let messages = renames.undo(&run.printed.stderr);
        if !run.printed.status.success() {
            return Err(LinkError::Linker(LinkerFailure(Output {
                status: run.printed.status,
                stdout: without_trace(&run.printed.stdout),
                stderr: messages,
            })));
        }
        let mut dependencies = None;
        if original.has(Role::DependencyFile) {
            let text = std::fs::read(&dependency_file).map_err(unreadable(&dependency_file))?;
            dependencies = Some(side_files::dependencies(&text, original.output(), scratch));
        }

        let compiled = lto::compiled_objects(scratch)?;
        if !compiled.is_empty() {
            let (bytes, map) = run.read()?;
            let with_bitcode = Target::read(&original.output().to_string_lossy(), &bytes)?;
            let origins = read_origins(&bytes, &map, Inputs::new(&command, &run.printed.stdout))?;
            command = lto::native_command(&command, compiled, &with_bitcode, &origins, scratch)?;
            // The map is about to be written again.
            drop(map);
            run = link(&command, "native", Vec::new())?
                .require_success("the link of LTO's objects")?;
            lto::check_nothing_is_lost(&with_bitcode, &run.read()?.0)?;
        }

        let inputs = Inputs::new(&command, &run.printed.stdout);
        let (target, map) = run.read()?;
        let first = Self {
            original,
            command,
            scratch,
            origins: read_origins(&target, &map, inputs)?,
            machine: machine_of(&original.output().to_string_lossy(), &target)?,
            dependencies,
            allocation_functions: additions.allocation_functions,
            target_path: run.output,
            target,
            in_shared_libraries: OnceLock::new(),
        };
        Ok((first, messages))
    }

    /// Named as the user's output.
    pub fn read_target(&self) -> Result<Target<'_>, InputError> {
        Target::read(&self.original.output().to_string_lossy(), &self.target)
    }

    pub fn read_debug_info<'t>(&self, target: &Target<'t>) -> Result<DebugInfo<'t>, InputError> {
        let files = DebugFiles::beside(self.original.output());
        debug::load(target, files, Limits::default())
    }

    /// Parses the function's object on first use. Several threads may ask at once.
    pub fn hazards(&self, target: &Target, address: u64) -> Hazards {
        let function = target.function_at(address).ok_or(Hazard::UnusualCode);
        match function.and_then(|function| self.origins.find(function)) {
            Ok(origin) => function::hazards(origin.object, &origin.extent),
            Err(hazard) => Hazards::all(hazard),
        }
    }

    pub fn overload(&self, target: &Target, function: &AllocationFunction) -> Overload {
        let in_libraries =
            (self.in_shared_libraries).get_or_init(|| self.search_shared_libraries());
        if defines_overload(target, function) || in_libraries.contains(function.hinted_symbol) {
            Overload::Linked
        } else if self.original.has(Role::Shared) {
            Overload::LeftToLoader
        } else {
            Overload::Missing
        }
    }

    fn search_shared_libraries(&self) -> Set<&'static str> {
        let mut found = Set::default();
        let names = self.origins.inputs.loaded.iter();
        for name in names.filter(|name| !name.ends_with(".o") && !name.ends_with(')')) {
            let Ok(bytes) = Bytes::map(Path::new(name)) else {
                continue;
            };
            let library = object::File::parse(&*bytes).into_iter();
            for library in library.filter(|file| file.kind() == ObjectKind::Dynamic) {
                for symbol in library
                    .dynamic_symbols()
                    .filter(|symbol| !symbol.is_undefined())
                {
                    let overloads = self
                        .allocation_functions
                        .iter()
                        .map(|function| function.hinted_symbol);
                    let name = symbol.name_bytes().unwrap_or_default();
                    found.extend(overloads.filter(|overload| overload.as_bytes() == name));
                }
            }
        }
        found
    }
}

pub fn defines_overload(target: &Target, function: &AllocationFunction) -> bool {
    let mut definitions = target.functions_named(function.hinted_symbol.as_bytes());
    definitions.next().is_some()
}

/// Nothing calls the overloads yet, so archives, `--gc-sections` and LTO would all leave them out.
pub fn keep_overloads(functions: &[&AllocationFunction]) -> Vec<Argument> {
    let option = |function: &&AllocationFunction| format!("--undefined={}", function.hinted_symbol);
    functions
        .iter()
        .map(option)
        .map(Argument::for_linker)
        .collect()
}

fn read_origins(target: &[u8], map: &[u8], inputs: Inputs) -> Result<Origins, InputError> {
    let file = object::File::parse(target).map_err(|_| other_linker())?;
    let code = map::code_sections(&file);
    let text = String::from_utf8_lossy(map);
    let map = LinkMap::parse(&text, |name| code.contains(&name));
    let is_golds = file.section_by_name(".note.gnu.gold-version").is_some();
    if is_golds || (map.sections.is_empty() && text.contains(".text")) {
        return Err(other_linker());
    }
    Ok(Origins::new(inputs, &map))
}
