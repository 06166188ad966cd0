//! Carries out the tasks of one object's functions.
//!
//! The order matters. First every use of a function's address is made to name the right place, in
//! the originals. Clones are copied from that state, so they agree with the originals on every
//! address. Calls are redirected last, in each version on its own.

use std::collections::BTreeMap;

use iced_x86::{FlowControl, OpKind};
use object::elf;

use super::clone::{self, Original};
use super::editor::{Attributes, Editor};
use super::stubs::{ENDBR64, JUMP, Stub};
use super::tasks::{Label, Task, TaskId, Tasks, misfit};
use super::unwind::Unwind;
use crate::error::InputError;
use crate::native::objects::code;
use crate::native::objects::elf::{Home, Relocation, SectionId, SymbolId};
use crate::native::objects::function::{self, Extent, Parts};
use crate::native::objects::index::{IndexedObject, REL32_SIZE, Reference};
use crate::plan::Version;
use crate::profile::AllocationFunction;

const STUB_ALIGNMENT: u64 = 16;
/// `call *slot(%rip)` and `jmp *slot(%rip)`, without prefixes.
const THROUGH_GOT_SIZE: usize = 6;
/// A call with a prefix that does nothing, which linkers also use to keep the length.
const PADDED_CALL: [u8; 2] = [0x67, 0xe8];
const NOP: u8 = 0x90;

/// How cold allocations are hinted.
pub struct Hints<'a> {
    pub value: u8,
    /// Whether the link has a function's hinted overload. If not, the stub asks the loader.
    pub is_linked: &'a (dyn Fn(&AllocationFunction) -> bool + Sync),
}

/// Returns the new object. `functions` are those of the tasks that lie in this one.
pub fn rewrite(
    indexed: &IndexedObject,
    functions: &[(TaskId, Extent)],
    tasks: &Tasks,
    hints: &Hints,
) -> Result<Vec<u8>, InputError> {
    let mut rewriter = Rewriter {
        indexed,
        editor: Editor::new(&indexed.object),
        unwind: Unwind::new(indexed),
        hinted: BTreeMap::new(),
    };
    let mut all_parts = Vec::with_capacity(functions.len());
    for (id, extent) in functions {
        all_parts.push(rewriter.prepare(*id, &tasks[*id], extent)?);
    }
    for ((id, extent), parts) in functions.iter().zip(&all_parts) {
        let task = &tasks[*id];
        let original = Original {
            indexed,
            section: extent.section,
            parts,
        };
        for version in 1..task.versions {
            let Rewriter { editor, unwind, .. } = &mut rewriter;
            let copy = original.add_clone(editor, unwind, version, Label::Version(*id, version));
            editor.define_function(task.clone_name(version).as_bytes(), copy, elf::STB_GLOBAL);
            rewriter.redirect_branches(task, version, copy, 0)?;
        }
        rewriter.redirect_branches(task, 0, extent.section, extent.range.start)?;
    }
    for function in std::mem::take(&mut rewriter.hinted).into_values() {
        rewriter.add_hint_stub(function, hints, functions[0].0);
    }
    Ok(rewriter.editor.finish())
}

struct Rewriter<'a> {
    indexed: &'a IndexedObject,
    editor: Editor<'a>,
    unwind: Unwind<'a>,
    /// The allocation functions that need a stub, by symbol.
    hinted: BTreeMap<&'static str, &'static AllocationFunction>,
}

impl Rewriter<'_> {
    fn symbol(&mut self, label: Label) -> SymbolId {
        self.editor.hidden(label.to_string().as_bytes())
    }

    /// Labels the original, guards it, and gives its references to itself relocations.
    fn prepare(&mut self, id: TaskId, task: &Task, extent: &Extent) -> Result<Parts, InputError> {
        let label = Label::Version(id, 0).to_string();
        let body = (self.editor).define_label(label.as_bytes(), extent.section, extent.range.start);
        if task.versions == 1 && task.guards.is_empty() {
            return Ok(Parts::default());
        }
        let parts = function::parts(self.indexed, extent)
            .map_err(|hazard| misfit(task.address, hazard.reason()))?;

        let mut address = body;
        if !task.guards.is_empty() {
            address = self.add_guards(id, task, extent.section, body);
            self.repoint_references(extent.section, &parts, address, body);
        }
        for reference in &parts.self_references {
            let symbol = if reference.is_call { body } else { address };
            self.point_at(extent.section, reference.field, elf::R_X86_64_PC32, symbol);
        }
        Ok(parts)
    }

    /// Moves the function's symbols to a stub with its guards, and returns the stub's label.
    fn add_guards(&mut self, id: TaskId, task: &Task, code: SectionId, body: SymbolId) -> SymbolId {
        let object = &self.indexed.object;
        let mut stub = Stub::begin_guards(object.data(code).starts_with(&ENDBR64));
        for guard in &task.guards {
            let caller = self.symbol(guard.caller);
            stub.guard(caller, guard.return_offset, self.symbol(guard.clone));
        }
        stub.jump(body);

        let size = stub.code.len() as u64;
        let name = [object.section_name(code), b".guards"].concat();
        let attributes = clone::attributes_like(object, code);
        let (section, label) =
            self.add_stub(&name, attributes, &Label::Guards(id).to_string(), stub);
        for &symbol in &self.indexed.contents[code].symbols {
            let symbol = &mut self.editor.symbols[symbol];
            if symbol.value == 0 {
                symbol.home = Home::Section(section);
                symbol.size = size;
            }
        }
        let name = format!("{}.unguarded", task.name);
        (self.editor).define_function(name.as_bytes(), code, elf::STB_GLOBAL);
        label
    }

    /// A static function's address is often written as its section's, which does not move with the symbols.
    fn repoint_references(
        &mut self,
        code: SectionId,
        parts: &Parts,
        guards: SymbolId,
        body: SymbolId,
    ) {
        for reference in &self.indexed.contents[code].references {
            let symbol = &self.indexed.object.symbols[reference.relocation.symbol];
            let has_moved = symbol.kind() != elf::STT_SECTION && symbol.value == 0;
            let is_table = parts.include(self.indexed, reference);
            let label = match (is_table, has_moved) {
                (true, true) => body,
                (false, false) if !self.is_branch(reference) => guards,
                _ => continue,
            };
            let relocation = Relocation {
                symbol: label,
                addend: (reference.relocation.addend).wrapping_add_unsigned(symbol.value),
                ..reference.relocation
            };
            self.editor.relocate(reference.from, relocation);
        }
    }

    /// The byte before any other relative field is a ModRM byte, and never one of these opcodes.
    fn is_branch(&self, reference: &Reference) -> bool {
        let object = &self.indexed.object;
        let Relocation { offset, kind, .. } = reference.relocation;
        let before = &object.data(reference.from)[..offset as usize];
        object.sections[reference.from].is_code()
            && [elf::R_X86_64_PC32, elf::R_X86_64_PLT32].contains(&kind)
            && matches!(before, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f])
    }

    /// The version starts at `start` in `section`.
    fn redirect_branches(
        &mut self,
        task: &Task,
        version: Version,
        section: SectionId,
        start: u64,
    ) -> Result<(), InputError> {
        for branch in &task.branches {
            let Some(label) = branch.destinations[version as usize] else {
                continue;
            };
            if let Label::Hint(function) = label {
                self.hinted.insert(function.symbol, function);
            }
            let field = self.make_direct(section, start + u64::from(branch.offset));
            let field = field.ok_or_else(|| misfit(task.address, "a call cannot be redirected"))?;
            let symbol = self.symbol(label);
            self.point_at(section, field, elf::R_X86_64_PLT32, symbol);
        }
        Ok(())
    }

    /// Makes the instruction a direct call or jump of the same length, and returns where its distance is.
    fn make_direct(&mut self, section: SectionId, offset: u64) -> Option<u64> {
        let start = offset as usize;
        let instruction = code::decode(self.editor.data(section).get(start..)?, offset);
        if instruction.op0_kind() == OpKind::NearBranch64 {
            let is_short = instruction.len() <= REL32_SIZE as usize;
            return (!is_short).then(|| instruction.next_ip() - REL32_SIZE as u64);
        }
        if !instruction.is_ip_rel_memory_operand() || instruction.len() != THROUGH_GOT_SIZE {
            return None;
        }
        let old_field = instruction.next_ip() - REL32_SIZE as u64;
        let bytes = &mut self.editor.data_mut(section)[start..start + THROUGH_GOT_SIZE];
        match instruction.flow_control() {
            FlowControl::IndirectCall => {
                bytes[..PADDED_CALL.len()].copy_from_slice(&PADDED_CALL);
                Some(old_field)
            }
            FlowControl::IndirectBranch => {
                bytes.fill(NOP);
                bytes[..JUMP.len()].copy_from_slice(&JUMP);
                let relocations = self.editor.relocations_mut(section);
                relocations.retain(|relocation| relocation.offset != old_field);
                Some(offset + JUMP.len() as u64)
            }
            _ => None,
        }
    }

    /// Has the linker fill the four bytes at the end of an instruction with the distance to a symbol.
    fn point_at(
        &mut self,
        section: SectionId,
        field: u64,
        kind: elf::RelocationType,
        symbol: SymbolId,
    ) {
        let relocation = Relocation {
            offset: field,
            kind,
            symbol,
            addend: -REL32_SIZE,
        };
        self.editor.relocate(section, relocation);
    }

    /// Each object that needs the stub has it, under a weak symbol. So the overload is looked up at the
    /// same point of the link as the plain function, which matters to archives and `--as-needed`.
    ///
    /// The FDE names `owner`'s copy, since the weak symbol may stand for another object's.
    fn add_hint_stub(
        &mut self,
        function: &'static AllocationFunction,
        hints: &Hints,
        owner: TaskId,
    ) {
        let overload = function.hinted_symbol.as_bytes();
        let mut stub = Stub::default();
        stub.set_argument(function.arguments, hints.value);
        if (hints.is_linked)(function) {
            stub.jump(self.editor.import(overload, elf::STB_GLOBAL));
        } else {
            let plain = (self.editor).import(function.symbol.as_bytes(), elf::STB_GLOBAL);
            stub.jump_if_defined(self.editor.import(overload, elf::STB_WEAK), plain);
        }
        let attributes = Attributes {
            kind: elf::SHT_PROGBITS,
            flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            alignment: STUB_ALIGNMENT,
        };
        let label = Label::Hint(function);
        let name = format!(".text.{label}");
        let copy = format!("{label}.{}", owner.0);
        let (section, _) = self.add_stub(name.as_bytes(), attributes, &copy, stub);
        (self.editor).define_function(label.to_string().as_bytes(), section, elf::STB_WEAK);
    }

    fn add_stub(
        &mut self,
        name: &[u8],
        attributes: Attributes,
        label: &str,
        stub: Stub,
    ) -> (SectionId, SymbolId) {
        let size = stub.code.len();
        let section = self.editor.add_section(name, attributes, stub.code);
        *self.editor.relocations_mut(section) = stub.relocations;
        let symbol = (self.editor).define_label(label.as_bytes(), section, 0);
        self.unwind.describe_stub(&mut self.editor, symbol, size);
        (section, symbol)
    }
}
