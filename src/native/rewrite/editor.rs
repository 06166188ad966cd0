//! Changes an object by appending to it.
//!
//! Sections and symbols keep their indexes, so whatever refers to them stays right without being
//! read: debug info, groups, `.llvm_addrsig`, and sections of kinds that we have never heard of.
//!
//! ```text
//! header │ old contents │ old section table ║ changed and new contents │ new section table
//!    └──────────────────────────────────────────────────────────────────┘
//! ```
//!
//! ELF lists local symbols first, so every new symbol is global. They are hidden, and never exported.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf::{self, FileHeader64, Rela64, Sym64};
use object::{I64, LittleEndian as LE, U16, U32, U64, pod};

use crate::arena::{Arena, Id};
use crate::hash::Map;
use crate::native::objects::elf::{
    Home, Object, Relocation, SectionHeader, SectionId, Symbol, SymbolId,
};

/// Enough for every table. The linker aligns other contents itself, as it copies them.
const FILE_ALIGNMENT: usize = 8;

pub struct Editor<'a> {
    object: &'a Object,
    headers: Arena<SectionId, SectionHeader>,
    pub symbols: Arena<SymbolId, Symbol>,
    /// Only of the sections that are new or have changed.
    data: BTreeMap<SectionId, Vec<u8>>,
    relocations: BTreeMap<SectionId, Vec<Relocation>>,
    new_symbols: Map<Vec<u8>, SymbolId>,
}

/// What the linker needs to know of a new section, besides its name and bytes.
#[derive(Clone, Copy)]
pub struct Attributes {
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub alignment: u64,
}

impl<'a> Editor<'a> {
    pub fn new(object: &'a Object) -> Self {
        let mut headers = Arena::default();
        for section in object.sections.rows() {
            headers.push(section.header);
        }
        Self {
            object,
            headers,
            symbols: object.symbols.clone(),
            data: BTreeMap::new(),
            relocations: BTreeMap::new(),
            new_symbols: Map::default(),
        }
    }

    pub fn data(&self, section: SectionId) -> &[u8] {
        match self.data.get(&section) {
            Some(data) => data,
            None => self.object.data(section),
        }
    }

    pub fn data_mut(&mut self, section: SectionId) -> &mut Vec<u8> {
        let original = || self.object.data(section).to_vec();
        self.data.entry(section).or_insert_with(original)
    }

    pub fn relocations(&self, section: SectionId) -> &[Relocation] {
        match self.relocations.get(&section) {
            Some(relocations) => relocations,
            None => original_relocations(self.object, section),
        }
    }

    /// They must stay sorted by offset.
    pub fn relocations_mut(&mut self, section: SectionId) -> &mut Vec<Relocation> {
        let original = || original_relocations(self.object, section).to_vec();
        self.relocations.entry(section).or_insert_with(original)
    }

    /// Adds a relocation, in place of any that is at its offset.
    pub fn relocate(&mut self, section: SectionId, relocation: Relocation) {
        self.relocate_within(
            section,
            relocation.offset..relocation.offset + 1,
            relocation,
        );
    }

    /// Adds a relocation, in place of all that are in a range around it.
    pub fn relocate_within(
        &mut self,
        section: SectionId,
        range: Range<u64>,
        relocation: Relocation,
    ) {
        let list = self.relocations_mut(section);
        let start = list.partition_point(|listed| listed.offset < range.start);
        let end = list.partition_point(|listed| listed.offset < range.end);
        list.splice(start..end, [relocation]);
    }

    pub fn add_section(&mut self, name: &[u8], attributes: Attributes, data: Vec<u8>) -> SectionId {
        let header = SectionHeader {
            sh_name: U32::new(LE, self.add_string(self.object.section_names, name)),
            sh_type: U32::new(LE, attributes.kind),
            sh_flags: U64::new(LE, attributes.flags),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, 0),
            sh_size: U64::new(LE, 0),
            sh_link: U32::new(LE, 0),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, attributes.alignment),
            sh_entsize: U64::new(LE, 0),
        };
        let section = self.headers.push(header);
        self.data.insert(section, data);
        section
    }

    /// The new hidden symbol of this name.
    ///
    /// Until it is defined it is weak. A weak reference takes no member from an archive, so the
    /// order of the link stays.
    pub fn hidden(&mut self, name: &[u8]) -> SymbolId {
        if let Some(&symbol) = self.new_symbols.get(name) {
            return symbol;
        }
        let symbol = self.add_undefined(name, elf::STB_WEAK, elf::STV_HIDDEN);
        self.new_symbols.insert(name.to_vec(), symbol);
        symbol
    }

    /// Defines a hidden symbol that marks a place.
    pub fn define_label(&mut self, name: &[u8], section: SectionId, offset: u64) -> SymbolId {
        let id = self.hidden(name);
        let symbol = &mut self.symbols[id];
        symbol.info = elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE);
        symbol.home = Home::Section(section);
        symbol.value = offset;
        id
    }

    /// Defines a hidden symbol that names a whole section of code.
    pub fn define_function(&mut self, name: &[u8], section: SectionId, binding: elf::SymbolBind) {
        let id = self.define_label(name, section, 0);
        self.symbols[id].info = elf::SymbolInfo::new(binding, elf::STT_FUNC);
        self.symbols[id].size = self.data(section).len() as u64;
    }

    /// The symbol for a function that may be in another module.
    pub fn import(&mut self, name: &[u8], binding: elf::SymbolBind) -> SymbolId {
        let object = self.object;
        let is_it =
            |&id: &SymbolId| !object.symbols[id].is_local() && object.symbol_name(id) == name;
        match object.symbols.ids().find(is_it) {
            Some(symbol) => symbol,
            None => self.add_undefined(name, binding, elf::STV_DEFAULT),
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (section, relocations) in std::mem::take(&mut self.relocations) {
            self.store_relocations(section, &relocations);
        }
        self.store_symbols();

        let added: usize = self
            .data
            .values()
            .map(|bytes| bytes.len() + FILE_ALIGNMENT)
            .sum();
        let table_size = size_of_val(self.headers.rows()) + FILE_ALIGNMENT;
        let mut file = Vec::with_capacity(self.object.bytes.len() + added + table_size);
        file.extend_from_slice(&self.object.bytes);
        for (&section, data) in &self.data {
            let offset = append(&mut file, data);
            self.headers[section].sh_offset.set(LE, offset);
            self.headers[section].sh_size.set(LE, data.len() as u64);
        }

        // A count that does not fit the file header goes in the null section.
        let count = self.headers.len();
        let fits = count < usize::from(elf::SHN_LORESERVE);
        let null_section = &mut self.headers[SectionId(0)];
        null_section
            .sh_size
            .set(LE, if fits { 0 } else { count as u64 });
        let table = append(&mut file, pod::bytes_of_slice(self.headers.rows()));
        let (header, _) = pod::from_bytes_mut::<FileHeader64<LE>>(&mut file)
            .expect("the object's header was read before");
        header.e_shoff.set(LE, table);
        header.e_shnum.set(LE, if fits { count as u16 } else { 0 });
        file
    }

    fn add_string(&mut self, table: SectionId, string: &[u8]) -> u32 {
        let table = self.data_mut(table);
        let offset = table.len() as u32;
        table.extend_from_slice(string);
        table.push(0);
        offset
    }

    fn add_undefined(
        &mut self,
        name: &[u8],
        binding: elf::SymbolBind,
        visibility: elf::SymbolVisibility,
    ) -> SymbolId {
        let name = self.add_string(self.object.symbol_names, name);
        self.symbols.push(Symbol {
            name,
            info: elf::SymbolInfo::new(binding, elf::STT_NOTYPE),
            other: elf::SymbolOther(visibility.0),
            home: Home::Special(elf::SHN_UNDEF),
            value: 0,
            size: 0,
        })
    }

    /// Adds a section whose entries refer to the symbol table.
    fn add_table(&mut self, name: &[u8], kind: elf::SectionType, entry_size: usize) -> SectionId {
        let attributes = Attributes {
            kind,
            flags: elf::SectionFlags(0),
            alignment: entry_size.min(FILE_ALIGNMENT) as u64,
        };
        let table = self.add_section(name, attributes, Vec::new());
        let header = &mut self.headers[table];
        header.sh_link.set(LE, self.object.symbol_table.0);
        header.sh_entsize.set(LE, entry_size as u64);
        table
    }

    fn store_relocations(&mut self, section: SectionId, relocations: &[Relocation]) {
        let original = self.object.sections.rows().get(section.index());
        let table = match original.and_then(|section| section.relocated_by) {
            Some(table) => table,
            None if relocations.is_empty() => return,
            None => self.add_relocation_table(section),
        };
        // The table may have been CREL.
        let header = &mut self.headers[table];
        header.sh_type.set(LE, elf::SHT_RELA);
        header.sh_entsize.set(LE, size_of::<Rela64<LE>>() as u64);
        header.sh_addralign.set(LE, FILE_ALIGNMENT as u64);

        let mut data = Vec::with_capacity(relocations.len() * size_of::<Rela64<LE>>());
        for relocation in relocations {
            data.extend_from_slice(pod::bytes_of(&Rela64 {
                r_offset: U64::new(LE, relocation.offset),
                r_info: Rela64::r_info(LE, false, relocation.symbol.0, relocation.kind),
                r_addend: I64::new(LE, relocation.addend),
            }));
        }
        self.data.insert(table, data);
    }

    fn add_relocation_table(&mut self, section: SectionId) -> SectionId {
        let header = self.headers[section];
        let names = self.data(self.object.section_names);
        let rest = names
            .get(header.sh_name.get(LE) as usize..)
            .unwrap_or_default();
        let name = [b".rela", &rest[..memchr::memchr(0, rest).unwrap_or(0)]].concat();
        let table = self.add_table(&name, elf::SHT_RELA, size_of::<Rela64<LE>>());
        self.headers[table].sh_info.set(LE, section.0);
        self.headers[table].sh_flags.set(LE, elf::SHF_INFO_LINK);
        if header.sh_flags.get(LE).0 & elf::SHF_GROUP.0 != 0 {
            self.join_group(table, section);
        }
        table
    }

    /// Relocations must be discarded with their section.
    fn join_group(&mut self, table: SectionId, member: SectionId) {
        let object = self.object;
        let lists_member = |&group: &SectionId| {
            let mut members = object.data(group).chunks(size_of::<u32>()).skip(1);
            object.sections[group].kind() == elf::SHT_GROUP
                && members.any(|listed| listed == member.0.to_le_bytes())
        };
        // Compilers put a group just before its members, or all groups first.
        let before = (0..member.0).rev().map(SectionId);
        if let Some(group) = before.chain(object.sections.ids()).find(lists_member) {
            self.data_mut(group).extend(table.0.to_le_bytes());
            let flags = elf::SHF_INFO_LINK | elf::SHF_GROUP;
            self.headers[table].sh_flags.set(LE, flags);
        }
    }

    fn store_symbols(&mut self) {
        let mut table = Vec::with_capacity(self.symbols.len() * size_of::<Sym64<LE>>());
        let mut large_indexes = Vec::with_capacity(self.symbols.len() * size_of::<u32>());
        for symbol in self.symbols.rows() {
            let (index, large_index) = match symbol.home {
                Home::Special(index) => (index, 0),
                Home::Section(id) if id.0 >= elf::SHN_LORESERVE.into() => (elf::SHN_XINDEX, id.0),
                Home::Section(id) => (elf::SymbolSection(id.0 as u16), 0),
            };
            large_indexes.extend(large_index.to_le_bytes());
            table.extend_from_slice(pod::bytes_of(&Sym64 {
                st_name: U32::new(LE, symbol.name),
                st_info: symbol.info,
                st_other: symbol.other,
                st_shndx: U16::new(LE, index),
                st_value: U64::new(LE, symbol.value),
                st_size: U64::new(LE, symbol.size),
            }));
        }
        self.data.insert(self.object.symbol_table, table);

        let kind = elf::SHT_SYMTAB_SHNDX;
        let mut ids = self.headers.ids();
        let mut extension = ids.find(|&id| self.headers[id].sh_type.get(LE) == kind);
        if extension.is_none() && self.headers.len() >= usize::from(elf::SHN_LORESERVE) {
            extension = Some(self.add_table(b".symtab_shndx", kind, size_of::<u32>()));
        }
        if let Some(extension) = extension {
            self.data.insert(extension, large_indexes);
        }
    }
}

fn original_relocations(object: &Object, section: SectionId) -> &[Relocation] {
    let section = object.sections.rows().get(section.index());
    section.map_or(&[], |section| &section.relocations)
}

/// Returns the offset at which the bytes start.
fn append(file: &mut Vec<u8>, bytes: &[u8]) -> u64 {
    file.resize(file.len().next_multiple_of(FILE_ALIGNMENT), 0);
    let offset = file.len() as u64;
    file.extend_from_slice(bytes);
    offset
}
