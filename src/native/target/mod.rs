//! The target: the optimized executable or shared library that the first link makes.
//!
//! Its symbol table gives the functions. Their code is disassembled only on request, since a profile
//! names few of them.

mod fragments;
mod image;

use std::sync::OnceLock;

use object::{Object, ObjectKind, ObjectSymbol, SymbolFlags, elf};
use smallvec::SmallVec;

pub use super::machine::{Destination, Site, Transfer, Undecodable};
pub use fragments::Fragment;

use super::machine::{Machine, Surroundings};
use super::machine_for;
use super::symbols::names_code;
use crate::error::{Code, InputError};
use crate::hash::{Map, Set};
use fragments::{CodeSymbol, Piece};
use image::Image;

pub struct Target<'a> {
    /// The file, as messages name it.
    pub name: String,
    pub file: object::File<'a>,
    pub machine: &'static dyn Machine,
    image: Image<'a>,
    /// Sorted by address.
    functions: Vec<Function<'a>>,
    indirect_thunks: Set<u64>,
    /// Indexes into `functions`.
    by_name: OnceLock<Map<&'a [u8], SmallVec<[u32; 1]>>>,
}

/// The code at one address of the symbol table.
#[derive(Clone, Debug, PartialEq)]
pub struct Function<'a> {
    pub address: u64,
    pub size: u64,
    /// Sorted, and never empty. Aliases, a constructor's two names and folded functions make several.
    pub names: Vec<&'a [u8]>,
    /// Sorted by address. `size` leaves them out.
    pub fragments: Vec<Fragment<'a>>,
}

impl Function<'_> {
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }

    /// The bytes that a copy adds to the target.
    pub fn padded_size(&self, usual_alignment: u64) -> u64 {
        let padded = |piece: Piece| {
            let alignment = 1 << (piece.address | usual_alignment).trailing_zeros();
            piece.size.div_ceil(alignment).saturating_mul(alignment)
        };
        self.pieces().map(padded).fold(0, u64::saturating_add)
    }
}

impl<'a> Target<'a> {
    pub fn read(name: &str, bytes: &'a [u8]) -> Result<Self, InputError> {
        let (file, machine) = parse(bytes).map_err(|error| error.in_file(name))?;
        let image = Image::new(&file, machine).map_err(|error| damaged(error).in_file(name))?;
        Ok(Self {
            name: name.into(),
            functions: read_functions(&file),
            indirect_thunks: read_indirect_thunks(&file, machine),
            file,
            machine,
            image,
            by_name: OnceLock::new(),
        })
    }

    /// Sorted by address.
    pub fn functions(&self) -> &[Function<'a>] {
        &self.functions
    }

    /// The function that starts at this address.
    pub fn function_at(&self, address: u64) -> Option<&Function<'a>> {
        self.function_around(address)
            .filter(|function| function.address == address)
    }

    pub fn function_around(&self, address: u64) -> Option<&Function<'a>> {
        let after = self
            .functions
            .partition_point(|function| function.address <= address);
        self.functions[..after]
            .last()
            .filter(|function| function.contains(address))
    }

    /// In the order of their addresses. Static functions of different files can share a name.
    pub fn functions_named(&self, name: &[u8]) -> impl Iterator<Item = &Function<'a>> {
        let by_name = self.by_name.get_or_init(|| index_names(&self.functions));
        let indexes = by_name.get(name).map_or(&[][..], SmallVec::as_slice);
        indexes.iter().map(|&index| &self.functions[index as usize])
    }

    /// The bytes of machine code in the whole file.
    pub fn code_size(&self) -> u64 {
        self.image.code_size()
    }

    /// Disassembles a function, and lists its calls and the jumps that leave it, by offset.
    pub fn sites(&self, function: &Function) -> Result<Vec<Site<'a>>, Undecodable> {
        let mut sites = Vec::new();
        for piece in function.pieces() {
            let start = piece.offset as u32;
            let rest = self.image.bytes_from(piece.address);
            let code = rest.and_then(|rest| rest.get(..usize::try_from(piece.size).ok()?));
            let code = code.ok_or(Undecodable { offset: start })?;
            let around = Around {
                target: self,
                function,
                piece: piece.address,
            };
            for mut site in self.machine.sites(piece.address, code, &around)? {
                site.offset = site
                    .offset
                    .checked_add(start)
                    .ok_or(Undecodable { offset: start })?;
                sites.push(site);
            }
        }
        Ok(sites)
    }
}

/// The target, as one piece of a function sees it.
struct Around<'t, 'a> {
    target: &'t Target<'a>,
    function: &'t Function<'t>,
    piece: u64,
}

impl<'a> Surroundings<'a> for Around<'_, 'a> {
    fn destination_at(&self, address: u64) -> Destination<'a> {
        if let Some(slot) = self.target.image.slot_of_plt_entry(address) {
            // An entry that is bound within the file leads to an ifunc's choice or to a function.
            return match self.destination_in_slot(slot) {
                import @ Destination::Import(_) => import,
                _ => Destination::Elsewhere,
            };
        }
        if self.target.indirect_thunks.contains(&address) {
            return Destination::Indirect;
        }
        match self.target.function_at(address) {
            Some(_) => Destination::Function(address),
            None => Destination::Elsewhere,
        }
    }

    fn destination_in_slot(&self, slot: u64) -> Destination<'a> {
        match self.target.image.got_entry(slot) {
            None => Destination::Indirect,
            Some(image::GotEntry::Symbol(name)) => Destination::Import(name),
            Some(image::GotEntry::Address(address))
                if self.target.function_at(address).is_some() =>
            {
                Destination::Function(address)
            }
            Some(_) => Destination::Elsewhere,
        }
    }

    fn is_in_function(&self, address: u64) -> bool {
        let mut others = self
            .function
            .pieces()
            .filter(|piece| piece.address != self.piece);
        others.any(|piece| piece.range().contains(&address))
    }

    fn word_at(&self, address: u64) -> Option<u64> {
        self.target.image.word_at(address)
    }
}

/// Whether no other object could name a symbol of a linked file. The linker makes hidden symbols local too.
pub fn is_static(symbol: &object::Symbol) -> bool {
    let is_hidden = matches!(symbol.flags(),
        SymbolFlags::Elf { st_other, .. } if st_other.visibility() == elf::STV_HIDDEN);
    symbol.is_local() && !is_hidden
}

/// Refuses what [`Target::read`] would, without reading the functions.
pub fn machine_of(name: &str, bytes: &[u8]) -> Result<&'static dyn Machine, InputError> {
    let (_, machine) = parse(bytes).map_err(|error| error.in_file(name))?;
    Ok(machine)
}

fn parse(bytes: &[u8]) -> Result<(object::File<'_>, &'static dyn Machine), InputError> {
    let unsupported =
        |cause: String, remedy: &str| InputError::new(Code::UnsupportedTarget, cause, remedy);
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(unsupported(
            "it is not an ELF file".into(),
            "give the executable or shared library that the linker wrote",
        ));
    }
    let file = object::File::parse(bytes).map_err(damaged)?;
    let machine = machine_for(file.architecture()).filter(|_| file.is_little_endian());
    let Some(machine) = machine else {
        return Err(unsupported(
            format!(
                "its architecture is {:?}, and only x86-64 code can be cloned at link time",
                file.architecture()
            ),
            "use ThinLTO and `coldcall apply` for other architectures",
        ));
    };
    if !matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
        return Err(unsupported(
            "it is neither an executable nor a shared library".into(),
            "give the output of the final link",
        ));
    }
    if file.symbols().next().is_none() {
        return Err(unsupported(
            "it has no symbol table".into(),
            "link it without -s, and do not strip it",
        ));
    }
    Ok((file, machine))
}

fn damaged(error: object::Error) -> InputError {
    InputError::new(
        Code::InvalidBinary,
        format!("the ELF file is cut off or damaged ({error})"),
        "give the file as the linker wrote it",
    )
}

fn read_indirect_thunks(file: &object::File, machine: &dyn Machine) -> Set<u64> {
    let is_thunk = |name| machine.is_indirect_thunk(name);
    let symbols = file.symbols().filter(|symbol| !symbol.is_undefined());
    let thunks = symbols.filter(|symbol| symbol.name_bytes().is_ok_and(is_thunk));
    thunks.map(|symbol| symbol.address()).collect()
}

fn read_code_symbols<'a>(file: &object::File<'a>) -> Vec<CodeSymbol<'a>> {
    let mut symbols = Vec::new();
    let mut files_seen = 0;
    for symbol in file.symbols() {
        let SymbolFlags::Elf { st_info, .. } = symbol.flags() else {
            continue;
        };
        files_seen += usize::from(st_info.st_type() == elf::STT_FILE);
        if !symbol.is_undefined()
            && symbol.size() > 0
            && let Ok(name) = symbol.name_bytes()
            && names_code(st_info.st_type(), name)
        {
            symbols.push(CodeSymbol {
                address: symbol.address(),
                name,
                size: symbol.size(),
                scope: is_static(&symbol).then_some(files_seen),
            });
        }
    }
    symbols.sort_unstable();
    symbols
}

fn read_functions<'a>(file: &object::File<'a>) -> Vec<Function<'a>> {
    let mut symbols = read_code_symbols(file);
    let mut fragments = fragments::take(&mut symbols);
    let mut functions: Vec<Function> = Vec::with_capacity(symbols.len());
    for CodeSymbol {
        address,
        name,
        size,
        ..
    } in symbols
    {
        match functions.last_mut().filter(|last| last.address == address) {
            Some(function) => {
                function.size = function.size.max(size);
                if function.names.last() != Some(&name) {
                    function.names.push(name);
                }
            }
            None => functions.push(Function {
                address,
                size,
                names: vec![name],
                fragments: fragments.remove(&address).unwrap_or_default(),
            }),
        }
    }
    functions
}

fn index_names<'a>(functions: &[Function<'a>]) -> Map<&'a [u8], SmallVec<[u32; 1]>> {
    let mut by_name = Map::<_, SmallVec<_>>::default();
    by_name.reserve(functions.len());
    for (index, function) in functions.iter().enumerate() {
        for &name in &function.names {
            by_name.entry(name).or_default().push(index as u32);
        }
    }
    by_name
}

#[cfg(test)]
mod tests {
    use object::Architecture;

    use super::*;

    #[test]
    fn refuses_what_is_not_a_linked_x86_64_file() {
        let object = |architecture| {
            let format = object::BinaryFormat::Elf;
            let object =
                object::write::Object::new(format, architecture, object::Endianness::Little);
            object.write().unwrap()
        };
        let cases = [
            (b"#!/bin/sh".to_vec(), "not an ELF file"),
            (object(Architecture::X86_64)[..40].to_vec(), "cut off"),
            (object(Architecture::Aarch64), "architecture is Aarch64"),
            (object(Architecture::X86_64), "neither an executable"),
        ];
        for (bytes, expected) in cases {
            let message = Target::read("app", &bytes).err().unwrap().to_string();
            assert!(
                message.starts_with("app: ") && message.contains(expected),
                "{message}"
            );
        }
    }
}
