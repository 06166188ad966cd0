//! The target as the loader maps it: bytes by address, and what its PLT and GOT lead to.

use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    SectionKind,
};

use crate::hash::Map;
use crate::native::machine::{Effect, Machine};

const PLT_SECTIONS: [&[u8]; 4] = [b".plt", b".plt.sec", b".plt.got", b".iplt"];
const GOT_SECTIONS: [&[u8]; 2] = [b".got", b".got.plt"];

pub struct Image<'a> {
    machine: &'static dyn Machine,
    /// Sorted by address.
    sections: Vec<Section<'a>>,
    /// The GOT's slots that the loader fills in, by address.
    relocated: Map<u64, GotEntry<'a>>,
}

struct Section<'a> {
    address: u64,
    bytes: &'a [u8],
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Code,
    Plt,
    Got,
    Data,
}

#[derive(Clone, Copy)]
pub enum GotEntry<'a> {
    /// The loader looks this name up.
    Symbol(&'a [u8]),
    /// The link bound it.
    Address(u64),
    /// An ifunc's resolver picks it, or it is no pointer to code.
    Computed,
}

impl<'a> Image<'a> {
    pub fn new(file: &object::File<'a>, machine: &'static dyn Machine) -> object::Result<Self> {
        let mut sections = Vec::new();
        for section in file.sections().filter(|section| section.address() != 0) {
            let name = section.name_bytes()?;
            let role = match section.kind() {
                _ if PLT_SECTIONS.contains(&name) => Role::Plt,
                _ if GOT_SECTIONS.contains(&name) => Role::Got,
                SectionKind::Text => Role::Code,
                _ => Role::Data,
            };
            let bytes = section.data()?;
            if !bytes.is_empty() {
                sections.push(Section {
                    address: section.address(),
                    bytes,
                    role,
                });
            }
        }
        sections.sort_by_key(|section| section.address);
        let mut image = Self {
            machine,
            sections,
            relocated: Map::default(),
        };
        image.read_relocations(file)?;
        Ok(image)
    }

    fn read_relocations(&mut self, file: &object::File<'a>) -> object::Result<()> {
        let symbols = file.dynamic_symbol_table();
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if self.role_at(address) != Some(Role::Got) {
                continue;
            }
            let RelocationFlags::Elf { r_type } = relocation.flags() else {
                continue;
            };
            let entry = match (self.machine.effect(r_type), relocation.target(), &symbols) {
                (Effect::Lookup, RelocationTarget::Symbol(index), Some(symbols)) => {
                    GotEntry::Symbol(symbols.symbol_by_index(index)?.name_bytes()?)
                }
                (Effect::Rebase, ..) => GotEntry::Address(relocation.addend() as u64),
                _ => GotEntry::Computed,
            };
            self.relocated.insert(address, entry);
        }
        Ok(())
    }

    pub fn code_size(&self) -> u64 {
        let code = self
            .sections
            .iter()
            .filter(|section| section.role == Role::Code);
        code.map(|section| section.bytes.len() as u64).sum()
    }

    /// From an address to the end of its section.
    pub fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        let section = self.section_around(address)?;
        Some(&section.bytes[(address - section.address) as usize..])
    }

    pub fn word_at(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(
            *self.bytes_from(address)?.first_chunk()?,
        ))
    }

    /// `None` outside the GOT.
    pub fn got_entry(&self, slot: u64) -> Option<GotEntry<'a>> {
        if self.role_at(slot) != Some(Role::Got) {
            return None;
        }
        // Without PIE, or with packed relocations, the slot itself holds the address.
        let relocated = self.relocated.get(&slot).copied();
        relocated.or_else(|| self.word_at(slot).map(GotEntry::Address))
    }

    /// The slot through which the PLT entry at this address jumps. `None` outside the PLT.
    pub fn slot_of_plt_entry(&self, entry: u64) -> Option<u64> {
        if self.role_at(entry) != Some(Role::Plt) {
            return None;
        }
        self.machine
            .slot_of_plt_entry(entry, self.bytes_from(entry)?)
    }

    fn role_at(&self, address: u64) -> Option<Role> {
        self.section_around(address).map(|section| section.role)
    }

    fn section_around(&self, address: u64) -> Option<&Section<'a>> {
        let after = self
            .sections
            .partition_point(|section| section.address <= address);
        self.sections[..after]
            .last()
            .filter(|section| address - section.address < section.bytes.len() as u64)
    }
}
