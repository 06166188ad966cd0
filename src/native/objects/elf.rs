//! A relocatable object as tables of sections, symbols and relocations.
//!
//! Every index and file range is checked here, so that later steps can follow them freely.

use std::ops::Range;

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{Crel, FileHeader, SectionHeader as _};
use object::{LittleEndian as LE, SymbolIndex};

use super::bytes::Bytes;
use crate::arena::{Arena, Id};
use crate::error::{Code, InputError};
use crate::native::machine::Machine;
pub use crate::native::machine::{Relocation, SymbolId, relocations_in};
use crate::native::machine_for_elf;

define_id!(SectionId);

pub type SectionHeader = SectionHeader64<LE>;

pub struct Object {
    pub bytes: Bytes,
    pub machine: &'static dyn Machine,
    pub sections: Arena<SectionId, Section>,
    pub symbols: Arena<SymbolId, Symbol>,
    pub symbol_table: SectionId,
    /// The string tables. Clang uses one for both.
    pub symbol_names: SectionId,
    pub section_names: SectionId,
}

pub struct Section {
    pub header: SectionHeader,
    data: Range<usize>,
    /// The section that holds the relocations.
    pub relocated_by: Option<SectionId>,
    /// Sorted by offset. Those of debug info are not read.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// An offset in the string table.
    pub name: u32,
    pub info: elf::SymbolInfo,
    pub other: elf::SymbolOther,
    pub home: Home,
    pub value: u64,
    pub size: u64,
}

/// Where a symbol is defined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Section(SectionId),
    /// Undefined, absolute or common.
    Special(elf::SymbolSection),
}

impl Section {
    pub fn kind(&self) -> elf::SectionType {
        self.header.sh_type.get(LE)
    }

    pub fn size(&self) -> u64 {
        self.header.sh_size.get(LE)
    }

    pub fn alignment(&self) -> u64 {
        self.header.sh_addralign.get(LE)
    }

    pub fn flags(&self) -> elf::SectionFlags {
        self.header.sh_flags.get(LE)
    }

    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags().0 & flag.0 != 0
    }

    pub fn is_code(&self) -> bool {
        self.has(elf::SHF_EXECINSTR)
    }

    pub fn relocations_in(&self, range: Range<u64>) -> &[Relocation] {
        relocations_in(&self.relocations, range)
    }
}

impl Symbol {
    pub fn section(&self) -> Option<SectionId> {
        match self.home {
            Home::Section(section) => Some(section),
            Home::Special(_) => None,
        }
    }

    pub fn kind(&self) -> elf::SymbolType {
        self.info.st_type()
    }

    pub fn is_local(&self) -> bool {
        self.info.st_bind() == elf::STB_LOCAL
    }
}

impl Object {
    pub fn parse(bytes: Bytes) -> Result<Self, InputError> {
        let header = FileHeader64::<LE>::parse(&*bytes).map_err(damaged)?;
        header.endian().map_err(damaged)?;
        let machine = machine_for_elf(header.e_machine(LE));
        let Some(machine) = machine.filter(|_| header.e_type(LE) == elf::ET_REL) else {
            return Err(damaged("it is not a relocatable object for x86-64"));
        };
        let headers = header.sections(LE, &*bytes).map_err(damaged)?;
        let table = headers.symbols(LE, &*bytes, elf::SHT_SYMTAB);
        let table = table.map_err(damaged)?;
        if table.is_empty() || table.string_section().0 == 0 {
            return Err(damaged("it has no symbol table"));
        }

        let mut sections = Arena::default();
        for header in headers.iter() {
            sections.push(read_section(header, &bytes)?);
        }
        let mut symbols = Arena::default();
        for (index, symbol) in table.symbols().iter().enumerate() {
            let section = table.symbol_section(LE, symbol, SymbolIndex(index));
            let home = match section.map_err(damaged)? {
                None => Home::Special(symbol.st_shndx.get(LE)),
                Some(index) if index.0 < sections.len() => Home::Section(SectionId::new(index.0)),
                Some(_) => return Err(damaged("a symbol's section is missing")),
            };
            symbols.push(Symbol {
                name: symbol.st_name.get(LE),
                info: symbol.st_info,
                other: symbol.st_other,
                home,
                value: symbol.st_value.get(LE),
                size: symbol.st_size.get(LE),
            });
        }
        let mut object = Self {
            symbol_table: SectionId::new(table.section().0),
            symbol_names: SectionId::new(table.string_section().0),
            section_names: SectionId(header.shstrndx(LE, &*bytes).map_err(damaged)?),
            bytes: bytes.clone(),
            machine,
            sections,
            symbols,
        };
        object.read_relocations()?;
        Ok(object)
    }

    pub fn data(&self, section: SectionId) -> &[u8] {
        &self.bytes[self.sections[section].data.clone()]
    }

    pub fn section_name(&self, section: SectionId) -> &[u8] {
        let offset = self.sections[section].header.sh_name.get(LE);
        self.string(self.section_names, offset)
    }

    pub fn symbol_name(&self, symbol: SymbolId) -> &[u8] {
        self.string(self.symbol_names, self.symbols[symbol].name)
    }

    pub fn may_be_from_gcc(&self) -> bool {
        let mut comments = self
            .sections
            .ids()
            .filter(|&id| self.section_name(id) == b".comment");
        // `-fno-ident` leaves nothing to tell by.
        comments
            .next()
            .is_none_or(|id| memchr::memmem::find(self.data(id), b"GCC:").is_some())
    }

    /// The COMDAT groups, each with the name by which the linker keeps one copy.
    pub fn comdat_groups(&self) -> impl Iterator<Item = (SectionId, &[u8])> {
        self.sections.iter().filter_map(|(id, section)| {
            let is_comdat = section.kind() == elf::SHT_GROUP
                && self.data(id).starts_with(&elf::GRP_COMDAT.0.to_le_bytes());
            let signature = SymbolId(section.header.sh_info.get(LE));
            (is_comdat && signature.index() < self.symbols.len())
                .then(|| (id, self.symbol_name(signature)))
        })
    }

    fn string(&self, table: SectionId, offset: u32) -> &[u8] {
        let rest = self.data(table).get(offset as usize..).unwrap_or_default();
        &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
    }

    fn read_relocations(&mut self) -> Result<(), InputError> {
        // Each relocation takes a byte or more, so tables that overlap cannot multiply the work.
        let mut bytes_left = self.bytes.len();
        for table in self.sections.ids() {
            let header = self.sections[table].header;
            if ![elf::SHT_RELA, elf::SHT_CREL, elf::SHT_REL].contains(&header.sh_type(LE)) {
                continue;
            }
            let section = SectionId(header.sh_info(LE));
            if section.index() >= self.sections.len() {
                return Err(damaged("it has relocations for a missing section"));
            }
            if self.sections[section].relocated_by.replace(table).is_some() {
                return Err(damaged("a section has two tables of relocations"));
            }
            if !self.only_describes_code(section) {
                bytes_left = (bytes_left.checked_sub(self.data(table).len()))
                    .ok_or_else(|| damaged("its tables of relocations overlap"))?;
                self.sections[section].relocations = self.read_table(&header, section)?;
            }
        }
        Ok(())
    }

    /// Whether a section is for tools alone, and stays true when the code is copied.
    fn only_describes_code(&self, section: SectionId) -> bool {
        const PREFIXES: [&[u8]; 6] = [
            b".debug",
            b".zdebug",
            b".gnu.debuglto_",
            b".stack_sizes",
            b".llvm_bb_addr_map",
            b".llvm.call-graph-profile",
        ];
        let name = self.section_name(section);
        !self.sections[section].has(elf::SHF_ALLOC)
            && PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }

    fn read_table(
        &self,
        table: &SectionHeader,
        section: SectionId,
    ) -> Result<Vec<Relocation>, InputError> {
        let mut entries = Vec::new();
        if let Some((list, _)) = table.rela(LE, &*self.bytes).map_err(damaged)? {
            entries.extend(list.iter().map(|entry| Crel::from_rela(entry, LE, false)));
        } else if let Some((list, _)) = table.crel(LE, &*self.bytes).map_err(damaged)?
            && list.is_rela()
        {
            for entry in list {
                entries.push(entry.map_err(damaged)?);
            }
        } else {
            return Err(damaged("its relocations have no addends"));
        }

        let size = self.data(section).len() as u64;
        let mut relocations = Vec::with_capacity(entries.len());
        for entry in entries {
            if entry.r_sym as usize >= self.symbols.len() || entry.r_offset > size {
                return Err(damaged("a relocation is out of range"));
            }
            relocations.push(Relocation {
                offset: entry.r_offset,
                kind: entry.r_type,
                symbol: SymbolId(entry.r_sym),
                addend: entry.r_addend,
            });
        }
        relocations.sort_by_key(|relocation| relocation.offset);
        Ok(relocations)
    }
}

fn read_section(header: &SectionHeader, bytes: &[u8]) -> Result<Section, InputError> {
    let mut data = 0..0;
    // The null section's size is the number of sections, when that does not fit the file header.
    if ![elf::SHT_NULL, elf::SHT_NOBITS].contains(&header.sh_type(LE)) {
        let size = header.data(LE, bytes).map_err(damaged)?.len();
        if size > 0 {
            let start = header.sh_offset(LE) as usize;
            data = start..start + size;
        }
    }
    Ok(Section {
        header: *header,
        data,
        relocated_by: None,
        relocations: Vec::new(),
    })
}

pub fn damaged(cause: impl ToString) -> InputError {
    InputError::new(Code::BadObject, cause.to_string(), "build it again")
}
