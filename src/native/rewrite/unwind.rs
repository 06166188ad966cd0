//! Adds FDEs to an object's `.eh_frame`, so that exceptions and backtraces pass through new code.
//!
//! They go at the end of the section that is there, since GNU ld looks at only one in each object.

use object::elf;

use super::editor::{Attributes, Editor};
use crate::hash::Set;
use crate::native::machine::Effect;
use crate::native::objects::eh_frame::{self, CIE_POINTER, CODE_POINTER, Fde};
use crate::native::objects::elf::{Relocation, SectionId, SymbolId};
use crate::native::objects::references::IndexedObject;

pub struct Unwind<'a> {
    indexed: &'a IndexedObject,
    /// The sections that have lost their terminator, if they had one.
    opened: Set<SectionId>,
    stub_cie: Option<(SectionId, u64)>,
}

impl<'a> Unwind<'a> {
    pub fn new(indexed: &'a IndexedObject) -> Self {
        Self {
            indexed,
            opened: Set::default(),
            stub_cie: None,
        }
    }

    /// Appends a copy of an FDE. `relocations` count from its start.
    pub fn copy_fde(&mut self, editor: &mut Editor, fde: &Fde, relocations: Vec<Relocation>) {
        let data = self.indexed.object.data(fde.section);
        let body = &data[(fde.range.start + CODE_POINTER) as usize..fde.range.end as usize];
        self.open(editor, fde.section);
        append_fde(editor, fde.section, fde.cie, body, relocations);
    }

    pub fn describe_stub(&mut self, editor: &mut Editor, stub: SymbolId, size: usize) {
        let (section, cie) = match self.stub_cie {
            Some(place) => place,
            None => self.add_stub_cie(editor),
        };
        // The code's address and size, then no augmentation data and no instructions.
        let body = [[0; 4], (size as u32).to_le_bytes(), [0; 4]].concat();
        let address = Relocation {
            offset: CODE_POINTER,
            kind: self
                .indexed
                .object
                .machine
                .relocation_for(Effect::Distance(4)),
            symbol: stub,
            addend: 0,
        };
        append_fde(editor, section, cie, &body, vec![address]);
    }

    fn add_stub_cie(&mut self, editor: &mut Editor) -> (SectionId, u64) {
        let abi = self.indexed.object.machine.abi();
        let section = match self.indexed.eh_frame {
            Some(section) => {
                self.open(editor, section);
                section
            }
            None => {
                let attributes = Attributes {
                    kind: abi.unwind_section,
                    flags: elf::SHF_ALLOC,
                    alignment: 8,
                };
                editor.add_section(b".eh_frame", attributes, Vec::new())
            }
        };
        let data = editor.data_mut(section);
        let cie = data.len() as u64;
        data.extend(abi.stub_cie);
        *self.stub_cie.insert((section, cie))
    }

    fn open(&mut self, editor: &mut Editor, section: SectionId) {
        if self.opened.insert(section) {
            let records = eh_frame::read(&self.indexed.object, section);
            let records = records.expect("the records were read to index the object");
            editor.data_mut(section).truncate(records.end as usize);
        }
    }
}

fn append_fde(
    editor: &mut Editor,
    section: SectionId,
    cie: u64,
    body: &[u8],
    relocations: Vec<Relocation>,
) {
    let data = editor.data_mut(section);
    let start = data.len() as u64;
    let length = (size_of::<u32>() + body.len()) as u32;
    let distance_to_cie = (start + CIE_POINTER - cie) as u32;
    data.extend(length.to_le_bytes());
    data.extend(distance_to_cie.to_le_bytes());
    data.extend(body);
    for mut relocation in relocations {
        relocation.offset += start;
        editor.relocations_mut(section).push(relocation);
    }
}
