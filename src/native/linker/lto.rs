//! Turns a link with bitcode into one of native objects that gives the same program.
//!
//! lld lays out the native objects and members in the order in which it loaded them, and then what
//! LTO compiled. Initializers run in that order. Left to itself, a link without the bitcode would take
//! other members, in another order. So the new command lists them all:
//!
//! ```text
//! main.bc -lz n.o    loads main.bc, libz.a(a.o), libz.a(b.bc), n.o
//! becomes            claims.o --whole-archive libz.a{a.o} --no-whole-archive n.o lto1.o lto2.o
//! ```

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use object::{
    Object as _, ObjectKind, ObjectSection, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind, elf,
};

use super::command::{Argument, LinkCommand, unsupported};
use super::files::{self, Scratch, unreadable, unwritable};
use super::inputs::{Inputs, Source};
use super::options::Role;
use super::origins::Origins;
use crate::error::InputError;
use crate::hash::Set;
use crate::native::objects::archive::{self, Member};
use crate::native::objects::bytes::Bytes;
use crate::native::objects::elf::Object;
use crate::native::rewrite::prevail;
use crate::native::target::Target;

/// lld adds a number to this for each object after the first.
const OBJECT_NAME: &str = "lto";

/// Native inputs that were loaded one after another.
enum Run {
    Object(PathBuf),
    Members(PathBuf, Vec<Member>),
}

/// Has lld save what LTO compiles. It saves nothing of what it finds in a cache.
pub fn saving_options(command: &LinkCommand, scratch: &Scratch) -> Vec<Argument> {
    let path = scratch.path().join(OBJECT_NAME);
    let mut options = vec![
        Argument::for_linker(format!("--lto-obj-path={}", path.display())),
        Argument::for_linker("--thinlto-cache-dir="),
    ];
    // The folder of the `.dwo` files is named after the output, which is a temporary one here.
    if command.has_word("-gsplit-dwarf")
        && command.has_word("-flto")
        && !command.has_word("-dumpdir")
    {
        let prefix = format!("{}-", command.output().display());
        options.push(Argument::for_driver("-dumpdir", prefix));
    }
    options
}

/// `with_bitcode` is the output of `command`, and `origins` come from its map.
pub fn native_command(
    command: &LinkCommand,
    compiled: Vec<Bytes>,
    with_bitcode: &Target,
    origins: &Origins,
    scratch: &Scratch,
) -> Result<LinkCommand, InputError> {
    let compiled = compiled.into_iter().map(Object::parse);
    let compiled: Result<Vec<Object>, _> = compiled.collect();
    let compiled = compiled.map_err(|error| error.in_file("LTO's output"))?;
    let loaded = Loaded::read(command, &origins.inputs)?;
    let native_won = |name: &[u8]| {
        let mut functions = with_bitcode.functions_named(name);
        functions.any(|function| origins.is_from_a_file(function))
    };
    let prevailing =
        prevail::make_prevail(with_bitcode.machine, &compiled, &loaded.objects, native_won)?;

    let mut arguments = Vec::new();
    let claims = scratch.path().join("claims.o");
    files::write(&claims, &prevailing.claims)?;
    arguments.push(Argument::input(&claims));
    for (number, run) in loaded.runs.iter().enumerate() {
        match run {
            Run::Object(path) => arguments.push(Argument::input(path)),
            Run::Members(original, members) => {
                let path = scratch.place_for(&format!("members{number}"), original)?;
                let mut file = BufWriter::new(File::create(&path).map_err(unwritable(&path))?);
                archive::write(members, &[], &mut file).map_err(unwritable(&path))?;
                arguments.push(Argument::for_linker("--whole-archive"));
                arguments.push(Argument::input(&path));
                arguments.push(Argument::for_linker("--no-whole-archive"));
            }
        }
    }
    for (number, bytes) in prevailing.compiled.iter().enumerate() {
        let path = scratch.path().join(format!("{OBJECT_NAME}{number}.o"));
        files::write(&path, bytes)?;
        arguments.push(Argument::input(&path));
    }
    for (index, argument) in command.arguments.iter().enumerate() {
        if !loaded.arguments.contains(&index) {
            arguments.push(argument.clone());
        }
    }
    Ok(LinkCommand {
        driver: command.driver.clone(),
        arguments,
    })
}

/// A weak symbol that lost its definition would be no error to the linker.
pub fn check_nothing_is_lost(with_bitcode: &Target, native: &[u8]) -> Result<(), InputError> {
    let native = Target::read(&with_bitcode.name, native)?;
    let undefined = native.file.symbols().filter(|symbol| symbol.is_undefined());
    let undefined: Set<&[u8]> = undefined
        .filter_map(|symbol| symbol.name_bytes().ok())
        .collect();
    for symbol in with_bitcode.file.symbols() {
        let name = symbol.name_bytes().unwrap_or_default();
        // The linker makes hidden symbols local.
        let is_hidden = matches!(symbol.flags(),
            SymbolFlags::Elf { st_other, .. } if st_other.visibility() == elf::STV_HIDDEN);
        let is_static = symbol.is_local() && !is_hidden;
        if symbol.is_definition() && !is_static && undefined.contains(name) {
            return Err(unsupported(
                format!("a link of LTO's objects loses {}", name.escape_ascii()),
                "report this as a bug in coldcall, and compile without -flto until it is fixed",
            ));
        }
    }
    Ok(())
}

/// What LTO compiled, in the order of its layout.
pub fn compiled_objects(scratch: &Scratch) -> Result<Vec<Bytes>, InputError> {
    let mut objects = Vec::new();
    let mut path = scratch.path().join(OBJECT_NAME);
    for number in 1.. {
        if !path.exists() {
            break;
        }
        let bytes = Bytes::map(&path).map_err(unreadable(&path))?;
        if !is_placeholder(&bytes) {
            objects.push(bytes);
        }
        path.set_file_name(format!("{OBJECT_NAME}{number}"));
    }
    Ok(objects)
}

/// lld saves a first object even if there is nothing to put in it. Linking it would turn CET off.
fn is_placeholder(bytes: &[u8]) -> bool {
    let is_blank = |file: object::File| {
        let mut contents = file.sections().filter(|section| section.size() > 0);
        file.symbols()
            .all(|symbol| symbol.kind() == SymbolKind::File)
            && contents
                .all(|section| !matches!(section.kind(), SectionKind::Text | SectionKind::Data))
    };
    bytes.is_empty() || object::File::parse(bytes).is_ok_and(is_blank)
}

/// What the link with bitcode loaded.
#[derive(Default)]
struct Loaded {
    runs: Vec<Run>,
    objects: Vec<Object>,
    /// The indexes of the arguments that `runs` and LTO's objects stand in for.
    arguments: Set<usize>,
}

impl Loaded {
    fn read(command: &LinkCommand, inputs: &Inputs) -> Result<Self, InputError> {
        let takes_fat_objects = command.has_word("-ffat-lto-objects");
        let mut loaded = Self::default();
        for name in &inputs.loaded {
            // A wrapper may print lines of its own.
            let Ok(source) = inputs.open(name) else {
                continue;
            };
            let arguments = inputs.arguments_naming(&source.path);
            let kinds = source.candidates.iter();
            let kinds: Vec<Kind> = kinds
                .map(|member| kind(&member.bytes, takes_fat_objects))
                .collect();
            if kinds.iter().all(|&kind| kind == Kind::Bitcode) {
                check_replaceable(command, &source, &arguments, name)?;
            } else if kinds == [Kind::Native] {
                // The driver adds its own files again: start files, and runtimes ahead of the user's inputs.
                let is_drivers = source.archive.is_none() || loaded.arguments.is_empty();
                if arguments.is_empty() && is_drivers {
                    continue;
                }
                loaded.add(source);
            } else if kinds.len() > 1 {
                return Err(unsupported(
                    format!("it mixes bitcode with {name}, and several members have that name"),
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
        match self.runs.last_mut() {
            Some(Run::Members(path, members)) if *path == source.path => members.push(member),
            _ => self.runs.push(Run::Members(source.path, vec![member])),
        }
    }
}

fn check_replaceable(
    command: &LinkCommand,
    source: &Source,
    arguments: &[usize],
    name: &str,
) -> Result<(), InputError> {
    if source.archive.is_none() && arguments.is_empty() {
        return Err(unsupported(
            format!("it loads the bitcode in {name} without naming it"),
            "name the file in the command, not in a linker script",
        ));
    }
    if source.archive.is_some() && command.has(Role::ExcludeLibraries) {
        return Err(unsupported(
            format!("--exclude-libs cannot follow the bitcode in {name} into LTO's objects"),
            "hide the symbols with a version script or -fvisibility=hidden",
        ));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Bitcode,
    Native,
    SharedLibrary,
}

fn kind(bytes: &[u8], takes_fat_objects: bool) -> Kind {
    match object::File::parse(bytes) {
        Err(_) => Kind::Bitcode,
        Ok(file) if file.kind() != ObjectKind::Relocatable => Kind::SharedLibrary,
        Ok(file) if takes_fat_objects && file.section_by_name(".llvm.lto").is_some() => {
            Kind::Bitcode
        }
        Ok(_) => Kind::Native,
    }
}
