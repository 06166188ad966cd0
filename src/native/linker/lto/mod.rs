//! Gets at the native objects that link-time optimization compiles, so that they can be rewritten too.
//!
//! The first link is told to keep them. `relink` then makes a command that takes them in place of the
//! compiler's IR, and every later link runs that.

mod relink;

use std::fs;
use std::path::{Path, PathBuf};

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};

pub use relink::{check_nothing_is_lost, native_command};

use super::command::{Argument, LinkCommand};
use super::files::{Scratch, folder_of, unreadable};
use super::inputs::Inputs;
use super::map::loaded_sections;
use super::options::Role;
use crate::error::InputError;
use crate::native::objects::archive::Archive;
use crate::native::objects::bytes::Bytes;

/// LLVM adds a number to this for each object after the first.
const LLVM_OBJECT: &str = "lto";
const BITCODE_MAGICS: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

/// Whose IR a link optimizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compiler {
    Llvm,
    Gcc,
}

impl Compiler {
    /// A guess before any link has run. Without one, LTO is found out afterwards and runs again.
    pub fn expected_by(command: &LinkCommand) -> Option<Self> {
        if command.names_lld() {
            return Some(Self::Llvm);
        }
        let mut inputs = command
            .values(Role::Input)
            .filter(|_| command.has_word("-flto"));
        inputs.find_map(|path| Self::of_file(Path::new(path), command))
    }

    /// The first IR that a link has loaded.
    pub fn loaded_by(command: &LinkCommand, inputs: &Inputs) -> Option<Self> {
        let sources = inputs
            .loaded
            .iter()
            .filter_map(|name| inputs.open(name).ok());
        let mut candidates = sources.flat_map(|source| source.candidates);
        candidates.find_map(|candidate| Self::of_object(&candidate.bytes, command))
    }

    fn of_file(path: &Path, command: &LinkCommand) -> Option<Self> {
        let bytes = Bytes::map(path).ok()?;
        match Archive::parse(&bytes, folder_of(path)) {
            Ok(archive) => Self::of_object(&archive.members.first()?.bytes().ok()?, command),
            Err(_) => Self::of_object(&bytes, command),
        }
    }

    /// `None` if the link takes no IR from these bytes.
    fn of_object(bytes: &[u8], command: &LinkCommand) -> Option<Self> {
        if BITCODE_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
            return Some(Self::Llvm);
        }
        let file = object::File::parse(bytes).ok()?;
        let is_gccs = |section: object::Section| {
            let name = section.name_bytes().unwrap_or_default();
            name.starts_with(b".gnu.lto_")
        };
        if file.kind() != ObjectKind::Relocatable {
            None
        } else if file.sections().any(is_gccs) {
            Some(Self::Gcc)
        } else {
            let is_fat = file.section_by_name(".llvm.lto").is_some();
            (is_fat && command.has_word("-ffat-lto-objects")).then_some(Self::Llvm)
        }
    }
}

/// The place in which a link keeps what LTO compiles.
pub struct Keeper {
    pub compiler: Compiler,
    folder: PathBuf,
}

impl Keeper {
    pub fn new(compiler: Compiler, scratch: &Scratch) -> Result<Self, InputError> {
        let folder = scratch.folder(&format!("{compiler:?}"))?;
        Ok(Self { compiler, folder })
    }

    pub fn options(&self, command: &LinkCommand) -> Vec<Argument> {
        if self.compiler == Compiler::Gcc {
            // GCC's plugin then removes no temporary file. `-save-temps` would write beside the user's objects.
            return vec![Argument::for_linker("-plugin-opt=-debug")];
        }
        let path = self.folder.join(LLVM_OBJECT);
        let mut options = vec![Argument::for_linker(format!(
            "-plugin-opt=obj-path={}",
            path.display()
        ))];
        // Nothing is kept of what is found in a cache.
        if command.names_lld() || command.has_word("--thinlto-cache-dir") {
            options.push(Argument::for_linker("--thinlto-cache-dir="));
        } else if command.words().any(|word| word.contains("cache-dir=")) {
            options.push(Argument::for_linker("-plugin-opt=cache-dir="));
        }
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

    /// What the link must have as its TMPDIR.
    pub fn temporary_folder(&self) -> Option<&Path> {
        (self.compiler == Compiler::Gcc).then_some(&self.folder)
    }

    /// In the order of their layout. `map` is that of the link.
    pub fn objects(&self, map: &[u8]) -> Result<Vec<Bytes>, InputError> {
        let paths = match self.compiler {
            Compiler::Llvm => self.paths_of_llvm(),
            Compiler::Gcc => self.paths_of_gcc(map)?,
        };
        let mut objects = Vec::new();
        for path in paths {
            let bytes = Bytes::map(&path).map_err(unreadable(&path))?;
            if !is_placeholder(&bytes) {
                objects.push(bytes);
            }
        }
        Ok(objects)
    }

    fn paths_of_llvm(&self) -> Vec<PathBuf> {
        let later = (1..).map(|number| format!("{LLVM_OBJECT}{number}"));
        let names = [LLVM_OBJECT.to_string()].into_iter().chain(later);
        let paths = names.map(|name| self.folder.join(name));
        paths.take_while(|path| path.exists()).collect()
    }

    /// The code is in `X.ltransN.ltrans.o` or `X.lto.o`. The early debug info follows, under random names.
    fn paths_of_gcc(&self, map: &[u8]) -> Result<Vec<PathBuf>, InputError> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.folder).map_err(unreadable(&self.folder))? {
            let name = entry.map_err(unreadable(&self.folder))?.file_name();
            let name = name.to_string_lossy().into_owned();
            let place = if let Some(stem) = name.strip_suffix(".ltrans.o") {
                let (_, number) = stem.rsplit_once(".ltrans").unwrap_or_default();
                (false, number.parse().ok())
            } else if name.ends_with(".lto.o") {
                (false, None)
            } else if name.ends_with(".debug.temp.o") {
                // The last mention is in the debug sections, or else GNU ld's line that loads the file.
                (true, memchr::memmem::rfind(map, name.as_bytes()))
            } else {
                continue;
            };
            found.push((place, self.folder.join(name)));
        }
        found.sort();
        Ok(found.into_iter().map(|(_, path)| path).collect())
    }
}

/// LLVM keeps a first object even if there is nothing to put in it. Linking it would turn CET off.
fn is_placeholder(bytes: &[u8]) -> bool {
    let is_blank = |file: object::File| {
        if file
            .symbols()
            .any(|symbol| symbol.kind() != SymbolKind::File)
        {
            return false;
        }
        let loaded = loaded_sections(&file);
        let is_content = |section: object::Section| {
            let name = section.name().unwrap_or_default();
            section.size() > 0 && loaded.contains(&name) && name != ".note.gnu.property"
        };
        !file.sections().any(is_content)
    };
    bytes.is_empty() || object::File::parse(bytes).is_ok_and(is_blank)
}
