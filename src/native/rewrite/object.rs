//! Carries out the tasks of one object's functions.
//!
//! The order matters. First every use of a function's address is made to name the right place, in
//! the originals. Clones are copied from that state, so they agree with the originals on every
//! address. Calls are redirected last, in each version on its own.

use std::collections::BTreeMap;

use object::elf;

use super::clone::{self, Original};
use super::editor::{Attributes, Editor};
use super::stub;
use super::tasks::{GUARDS_SUFFIX, Label, Task, TaskId, Tasks, misfit};
use super::unwind::Unwind;
use crate::error::InputError;
use crate::native::machine::{Effect, GuardSymbols, Machine, Stub};
use crate::native::objects::elf::{Home, Relocation, SectionId, SymbolId, relocations_in};
use crate::native::objects::function::{self, Extent, Parts};
use crate::native::objects::references::IndexedObject;
use crate::plan::Version;
use crate::profile::AllocationFunction;

/// Returns the new object. `functions` are those of the tasks that lie in this one.
pub fn rewrite(
    indexed: &IndexedObject,
    functions: &[(TaskId, Vec<Extent>)],
    tasks: &Tasks,
    cold_hint: u8,
) -> Result<Vec<u8>, InputError> {
    let mut rewriter = Rewriter {
        indexed,
        machine: indexed.object.machine,
        editor: Editor::new(&indexed.object),
        unwind: Unwind::new(indexed),
        hinted: BTreeMap::new(),
    };
    let mut all_parts = Vec::with_capacity(functions.len());
    for (id, pieces) in functions {
        all_parts.push(rewriter.prepare(*id, &tasks[*id], pieces)?);
    }
    for ((id, pieces), parts) in functions.iter().zip(&all_parts) {
        let task = &tasks[*id];
        let original = Original { indexed, parts };
        for version in 1..task.versions {
            let Rewriter { editor, unwind, .. } = &mut rewriter;
            let copies = original.add_clone(editor, unwind, version, *id);
            for (&copy, (_, symbol)) in copies.iter().zip(task.clone_symbols(version)) {
                editor.define_function(symbol.as_bytes(), copy, elf::STB_GLOBAL);
            }
            let starts: Vec<_> = copies.into_iter().map(|copy| (copy, 0)).collect();
            rewriter.redirect_branches(task, version, &starts)?;
            rewriter.prevent_folding(*id, version, &starts);
        }
        let starts: Vec<_> = pieces
            .iter()
            .map(|it| (it.section, it.range.start))
            .collect();
        rewriter.redirect_branches(task, 0, &starts)?;
        rewriter.prevent_folding(*id, 0, &starts);
    }
    for function in std::mem::take(&mut rewriter.hinted).into_values() {
        rewriter.add_hint_stub(function, cold_hint, functions[0].0);
    }
    Ok(rewriter.editor.finish())
}

struct Rewriter<'a> {
    indexed: &'a IndexedObject,
    machine: &'static dyn Machine,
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
    fn prepare(&mut self, id: TaskId, task: &Task, pieces: &[Extent]) -> Result<Parts, InputError> {
        for (number, piece) in (0..).zip(pieces) {
            let label = Label::of_piece(id, 0, number).to_string();
            (self.editor).define_label(label.as_bytes(), piece.section, piece.range.start);
        }
        let extent = &pieces[0];
        let body = self.symbol(Label::Version(id, 0));
        if task.versions == 1 && task.guards.is_empty() {
            return Ok(Parts::default());
        }
        let parts = function::parts(self.indexed, pieces)
            .map_err(|hazard| misfit(task.address, hazard.reason()))?;

        let mut address = body;
        if !task.guards.is_empty() {
            address = self.add_guards(id, task, extent.section, body);
            self.repoint_references(extent.section, &parts, address, body);
        }
        for &reference in &parts.self_references {
            let symbol = if reference.is_call { body } else { address };
            let code = self.editor.data_mut(extent.section);
            let relocation = self
                .machine
                .relocate_self_reference(code, reference, symbol);
            self.editor.relocate(extent.section, relocation);
        }
        Ok(parts)
    }

    /// Moves the function's symbols to a stub with its guards, and returns the stub's label.
    fn add_guards(&mut self, id: TaskId, task: &Task, code: SectionId, body: SymbolId) -> SymbolId {
        let object = &self.indexed.object;
        let mut guards = Vec::new();
        for guard in &task.guards {
            guards.push(GuardSymbols {
                caller: self.symbol(guard.caller),
                return_offset: guard.return_offset,
                clone: self.symbol(guard.clone),
            });
        }
        let stub = self.machine.guard_stub(object.data(code), &guards, body);

        let size = stub.code.len() as u64;
        let name = [object.section_name(code), GUARDS_SUFFIX.as_bytes()].concat();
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
            let is_inner = parts.include(self.indexed, reference) || reference.offset != 0;
            let label = match (is_inner, has_moved) {
                (true, true) => body,
                (false, false) if !self.indexed.is_branch(reference) => guards,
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

    /// `starts` has the section and the offset of each piece of the version.
    fn redirect_branches(
        &mut self,
        task: &Task,
        version: Version,
        starts: &[(SectionId, u64)],
    ) -> Result<(), InputError> {
        for branch in &task.branches {
            let Some(label) = branch.destinations[version as usize] else {
                continue;
            };
            if let Label::Hint(function) = label {
                self.hinted.insert(function.symbol, function);
            }
            let symbol = self.symbol(label);
            let (section, start) = starts[branch.piece as usize];
            let offset = start + u64::from(branch.offset);
            let redirected = (self.machine).redirect(self.editor.data_mut(section), offset, symbol);
            let (instruction, relocation) =
                redirected.ok_or_else(|| misfit(task.address, "a call cannot be redirected"))?;
            let old = relocations_in(self.editor.relocations(section), instruction.clone())
                .last()
                .copied();
            self.editor
                .relocate_within(section, instruction, relocation);
            // The old callee stays in the output then, so that it loses nothing to `--gc-sections`.
            // GNU ld refuses such a relocation for an import that nothing calls.
            if let Some(old) = old.filter(|_| version == 0 && !branch.is_to_import) {
                let kind = self.machine.relocation_for(Effect::KeepAlive);
                self.editor.relocate(
                    section,
                    Relocation {
                        offset,
                        kind,
                        ..old
                    },
                );
            }
        }
        Ok(())
    }

    /// Code that is folded into other code would share the return address that a guard tests, and mold's map
    /// would lack its label. Linkers fold only what has equal relocations, so it gets one that no other code has.
    fn prevent_folding(&mut self, id: TaskId, version: Version, starts: &[(SectionId, u64)]) {
        for (piece, &(section, offset)) in (0..).zip(starts) {
            let mark = Relocation {
                offset,
                kind: self.machine.relocation_for(Effect::KeepAlive),
                symbol: self.symbol(Label::of_piece(id, version, piece)),
                addend: i64::from(id.0) << u32::BITS | i64::from(version),
            };
            self.editor.relocate_within(section, offset..offset, mark);
        }
    }

    /// Each object that needs the stub has it, under a weak symbol. So the overload is looked up at the
    /// same point of the link as the plain function, which matters to archives and `--as-needed`.
    ///
    /// The FDE names `owner`'s copy, since the weak symbol may stand for another object's.
    fn add_hint_stub(
        &mut self,
        function: &'static AllocationFunction,
        cold_hint: u8,
        owner: TaskId,
    ) {
        let overload = (self.editor).import(function.hinted_symbol.as_bytes(), elf::STB_GLOBAL);
        let stub = (self.machine).hint_stub(function.arguments, cold_hint, overload);
        let attributes = stub::plain_code(self.machine);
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
        stub::add(
            &mut self.editor,
            &mut self.unwind,
            name,
            attributes,
            label,
            stub,
        )
    }
}
