//! A linked file with its map.

use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    SectionIndex,
};

use crate::error::InputError;
use crate::native::linker::command::other_linker;
use crate::native::linker::map::{LinkMap, loaded_sections};
use crate::native::machine::Machine;

pub struct Output<'a> {
    pub file: ElfFile64<'a, LittleEndian>,
    pub machine: &'static dyn Machine,
    /// Empty if the link wrote none.
    pub map: LinkMap<'a>,
}

impl<'a> Output<'a> {
    pub fn parse(
        bytes: &'a [u8],
        map: &'a str,
        machine: &'static dyn Machine,
    ) -> Result<Self, InputError> {
        let file = ElfFile64::parse(bytes).map_err(|_| other_linker())?;
        let loaded = loaded_sections(&file);
        Ok(Self {
            map: LinkMap::parse(map, |name| loaded.contains(&name)),
            file,
            machine,
        })
    }

    pub fn section_name(&self, index: SectionIndex) -> &'a str {
        let section = self.file.section_by_index(index);
        section
            .and_then(|section| section.name())
            .unwrap_or_default()
    }

    /// Where the loader copies a library's data to: each such relocation lies at the very symbol that it names.
    pub fn copy_relocations(&self) -> Vec<u64> {
        let symbols = self.file.dynamic_symbol_table();
        let relocations = self.file.dynamic_relocations().into_iter().flatten();
        let copies = relocations.filter_map(|(address, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                return None;
            };
            let symbol = symbols.as_ref()?.symbol_by_index(index).ok()?;
            (symbol.address() == address).then_some(address)
        });
        copies.collect()
    }

    pub fn has_symbols(&self) -> bool {
        self.file.symbols().next().is_some()
    }
}
