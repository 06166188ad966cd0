//! The first link, which makes the target in a temporary folder.

use std::path::{Path, PathBuf};

use object::{Object, ObjectSection, SectionKind};

use super::command::{Argument, LinkCommand, other_linker};
use super::compile::{compile_bitcode_inputs, compile_source};
use super::files::{self, Scratch};
use super::inputs::{Inputs, exists, is_member};
use super::lto::{self, Compiler, Keeper};
use super::map::{self, LinkMap};
use super::options::Role;
use super::origins::Origins;
use super::run::Run;
use super::scripts::FilePatterns;
use crate::error::InputError;
use crate::formats::Limits;
use crate::hash::Set;
use crate::native::debug::{self, DebugFiles, DebugInfo};
use crate::native::hazard::{Hazard, Hazards};
use crate::native::machine::Machine;
use crate::native::objects::bytes::Bytes;
use crate::native::objects::function;
use crate::native::target::{Target, machine_of};
use crate::profile::{ALLOCATION_FUNCTIONS, AllocationFunction};

/// Our links choose their own outputs, and what the user asks about the link is answered by the plain one.
const LEFT_TO_PLAIN_LINK: [Role; 5] = [
    Role::Output,
    Role::Map,
    Role::PrintMap,
    Role::DependencyFile,
    Role::Report,
];
/// The target keeps its symbols and its debug info, and each function keeps an address to itself.
const NOT_FOR_TARGET: [Role; 2] = [Role::Strip, Role::Fold];

/// What both links get besides the user's command.
pub struct Additions {
    /// The functions that may be hinted. Their overloads are kept, and taken from archives.
    pub allocation_functions: Vec<&'static AllocationFunction>,
}

impl Default for Additions {
    fn default() -> Self {
        Self {
            allocation_functions: ALLOCATION_FUNCTIONS.iter().collect(),
        }
    }
}

pub struct FirstLink<'a> {
    /// As the user gave it.
    pub(super) original: &'a LinkCommand,
    /// With native objects in place of IR, and without outputs.
    pub(super) command: LinkCommand,
    pub(super) scratch: &'a Scratch,
    pub(super) origins: Origins,
    pub(super) machine: &'static dyn Machine,
    pub(super) has_lto: bool,
    patterns: FilePatterns,
    pub(super) allocation_functions: Vec<&'static AllocationFunction>,
    /// In the temporary folder.
    pub target_path: PathBuf,
    pub(super) target: Bytes,
    pub(super) map: Bytes,
}

/// Runs the links that make a target.
struct TargetLinker<'a> {
    original: &'a LinkCommand,
    allocation_functions: &'a [&'static AllocationFunction],
    scratch: &'a Scratch,
}

impl TargetLinker<'_> {
    fn link(
        &self,
        name: &str,
        command: &LinkCommand,
        keeper: Option<&Keeper>,
    ) -> Result<Run, InputError> {
        let mut command = command.without(&NOT_FOR_TARGET);
        let added = &mut command.arguments;
        added.extend(
            keeper
                .into_iter()
                .flat_map(|keeper| keeper.options(self.original)),
        );
        added.extend(keep_overloads(self.allocation_functions));
        if self.original.folds_code() {
            // A configuration file may ask for it, and only a later option takes that back.
            added.push(Argument::for_linker("--icf=none"));
        }
        // GNU ld lists the members of archives only if it is asked twice.
        added.extend(["--trace"; 2].map(Argument::for_linker));

        let output = self.scratch.place_for(name, self.original.output())?;
        let temporary = keeper.and_then(Keeper::temporary_folder);
        let run = Run::new(name, &command, output, temporary, self.scratch)?;
        run.require_success(&format!("the {name} link"))
    }

    /// Also returns what LTO has compiled, if anything.
    fn link_and_keep_objects(
        &self,
        command: &LinkCommand,
    ) -> Result<(Run, Vec<Bytes>), InputError> {
        let link = |compiler: Option<Compiler>| {
            let keeper = compiler.map(|compiler| Keeper::new(compiler, self.scratch));
            let keeper = keeper.transpose()?;
            let run = self.link("first", command, keeper.as_ref())?;
            let map = run.read()?.1;
            let objects = keeper.map(|keeper| keeper.objects(&map)).transpose()?;
            Ok::<_, InputError>((run, objects.unwrap_or_default()))
        };
        let expected = Compiler::expected_by(command);
        let (run, objects) = link(expected)?;
        if expected.is_none() && has_code_of_no_file(&run)? {
            let inputs = Inputs::new(command, &run.printed.stdout);
            if let Some(compiler) = Compiler::loaded_by(command, &inputs) {
                return link(Some(compiler));
            }
        }
        Ok((run, objects))
    }
}

impl<'a> FirstLink<'a> {
    pub(super) fn run(
        original: &'a LinkCommand,
        additions: Additions,
        scratch: &'a Scratch,
    ) -> Result<Self, InputError> {
        let name = original.output().to_string_lossy();
        let linker = TargetLinker {
            original,
            allocation_functions: &additions.allocation_functions,
            scratch,
        };
        let mut command = original.without(&LEFT_TO_PLAIN_LINK);
        compile_bitcode_inputs(&mut command, scratch)?;
        let (mut run, compiled) = linker.link_and_keep_objects(&command)?;

        let has_lto = !compiled.is_empty();
        if has_lto {
            let (bytes, map) = run.read()?;
            let with_ir = Target::read(&name, &bytes)?;
            let text = String::from_utf8_lossy(&map);
            let loaded = map::loaded_sections(&with_ir.file);
            let map = LinkMap::parse(&text, |name| loaded.contains(&name));
            let origins = Origins::new(
                Inputs::new(&command, &run.printed.stdout),
                &read_code_map(&bytes, &text)?,
            );
            command = lto::native_command(&command, compiled, &with_ir, &map, &origins, scratch)?;
            run = linker.link("native", &command, None)?;
            lto::check_nothing_is_lost(&with_ir, &run.read()?.0)?;
        }

        let inputs = Inputs::new(&command, &run.printed.stdout);
        let (target, map) = run.read()?;
        Ok(Self {
            original,
            machine: machine_of(&name, &target)?,
            origins: Origins::new(
                inputs,
                &read_code_map(&target, &String::from_utf8_lossy(&map))?,
            ),
            patterns: FilePatterns::of(&command),
            command,
            scratch,
            has_lto,
            allocation_functions: additions.allocation_functions,
            target_path: run.output,
            target,
            map,
        })
    }

    pub fn makes_shared_library(&self) -> bool {
        self.original.has(Role::Shared)
    }

    /// `files` are paths and texts: a C source, and then its headers. Returns the object.
    pub fn compile(&self, files: &[(&str, &str)]) -> Result<PathBuf, InputError> {
        compile_source(self.original, files, self.scratch)
    }

    /// Writes a file for the second link to read.
    pub fn write_file(&self, name: &str, text: &str) -> Result<PathBuf, InputError> {
        let path = self.scratch.path().join(name);
        files::write(&path, text.as_bytes())?;
        Ok(path)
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
            Ok(origin) if self.is_picked_by_path(&origin.source.path) => {
                Hazards::all(Hazard::NamedInScript)
            }
            Ok(origin) => function::hazards(origin.object, &origin.pieces),
            Err(hazard) => Hazards::all(hazard),
        }
    }

    /// The object that gave the target the code at an address: a path, or `archive(member)`.
    pub fn object_at(&self, address: u64) -> Option<&str> {
        self.origins.object_at(address)
    }

    /// Whether the compiler made this object during the link. Such a link has copies of native members there too.
    pub fn is_from_lto(&self, object: &str) -> bool {
        Path::new(object).starts_with(self.scratch.path()) && !is_member(object)
    }

    /// Why the second link could not take a copy in place of this object.
    pub fn hazard_of_copying(&self, object: &str) -> Option<Hazard> {
        let Ok(source) = self.origins.inputs.open(object) else {
            return Some(Hazard::UnreadableObject);
        };
        if (self.origins.inputs.arguments_naming(&source.path)).is_empty() {
            return Some(Hazard::NotInCommand);
        }
        (self.is_picked_by_path(&source.path)).then_some(Hazard::NamedInScript)
    }

    fn is_picked_by_path(&self, path: &Path) -> bool {
        self.patterns
            .tell_apart(path, &self.scratch.path_for_copy("copy", path))
    }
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

/// Whether the map names an object that is gone, as those of LTO are.
fn has_code_of_no_file(run: &Run) -> Result<bool, InputError> {
    let (output, text) = run.read()?;
    let text = String::from_utf8_lossy(&text);
    let map = read_code_map(&output, &text)?;
    let files: Set<&str> = map.sections.iter().map(|section| section.file).collect();
    Ok(files
        .into_iter()
        .any(|file| (file.ends_with(".o") || file == "lto.tmp") && !exists(file)))
}

fn read_code_map<'t>(target: &[u8], text: &'t str) -> Result<LinkMap<'t>, InputError> {
    let file = object::File::parse(target).map_err(|_| other_linker())?;
    let code = file
        .sections()
        .filter(|section| section.kind() == SectionKind::Text);
    let code: Vec<&str> = code.filter_map(|section| section.name().ok()).collect();
    let map = LinkMap::parse(text, |name| code.contains(&name));
    let is_golds = file.section_by_name(".note.gnu.gold-version").is_some();
    if is_golds || (map.sections.is_empty() && text.contains(".text")) {
        return Err(other_linker());
    }
    Ok(map)
}
