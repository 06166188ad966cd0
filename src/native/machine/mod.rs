//! What the rest of `native` asks about an instruction set. Another machine is another implementation.

mod code;
mod relocation;

use std::ops::Range;

use object::elf::{RelocationType, SectionFlags, SectionType};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, write};

pub use code::{
    Destination, GuardRead, Inspection, SelfReference, Site, Surroundings, Transfer, Undecodable,
};
pub use relocation::{Effect, Relocation, SymbolId, relocations_in};

use super::hazard::Hazard;

/// New code, with offsets that count from its start.
#[derive(Default)]
pub struct Stub {
    pub code: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// If the return address is `return_offset` bytes after `caller`, go to `clone`.
pub struct GuardSymbols {
    pub caller: SymbolId,
    pub return_offset: u32,
    pub clone: SymbolId,
}

/// The facts of a machine's ABI that need no code.
pub struct Abi {
    pub elf_machine: object::elf::Machine,
    /// What compilers align functions to, unless they optimize for size.
    pub function_alignment: u64,
    /// The machine's own flags of a section, which a copy of that section needs too.
    pub section_flags: SectionFlags,
    pub unwind_section: SectionType,
    /// A CIE for code that sets up no frame. Its FDEs hold addresses as four-byte distances.
    pub stub_cie: &'static [u8],
    /// A GNU property and its value: the protections that an output keeps only if every object allows them.
    pub protections: (object::elf::GnuPropertyType, u32),
}

pub trait Machine: Sync {
    fn architecture(&self) -> Architecture;

    fn abi(&self) -> &'static Abi;

    fn effect(&self, kind: RelocationType) -> Effect;

    /// The relocation that writes an address, or a distance, into data.
    fn relocation_for(&self, effect: Effect) -> RelocationType;

    /// What to add to the addend of a relocation in code to get the offset that its instruction means.
    fn addend_bias(&self, kind: RelocationType) -> i64;

    // Linked code.

    /// A function's calls and the jumps that leave it, by offset.
    fn sites<'a>(
        &self,
        address: u64,
        code: &[u8],
        surroundings: &dyn Surroundings<'a>,
    ) -> Result<Vec<Site<'a>>, Undecodable>;

    /// Whether a call of the function with this name is really one through a pointer, as with retpolines.
    fn is_indirect_thunk(&self, name: &[u8]) -> bool;

    /// The slot through which the PLT entry at the start of `code` jumps.
    fn slot_of_plt_entry(&self, address: u64, code: &[u8]) -> Option<u64>;

    /// Where the first instruction goes, if it is a direct call or jump.
    fn branch_target(&self, address: u64, code: &[u8]) -> Option<u64>;

    /// The next test of a stub that [`Machine::guard_stub`] wrote.
    fn read_guard(&self, address: u64, code: &[u8]) -> Option<GuardRead>;

    // Code in an object.

    /// Looks for what ties a function to its place in `section`. Fails if not even its calls can be changed.
    fn inspect(
        &self,
        section: &[u8],
        function: Range<u64>,
        relocations: &[Relocation],
    ) -> Result<Inspection, Hazard>;

    /// Whether a relocation fills in a direct call or jump.
    fn is_branch(&self, section: &[u8], relocation: &Relocation) -> bool;

    /// Makes the instruction at `offset` a direct call or jump of the same length, to a symbol.
    ///
    /// Returns the instruction's extent, and the relocation that replaces those inside it.
    fn redirect(
        &self,
        section: &mut [u8],
        offset: u64,
        symbol: SymbolId,
    ) -> Option<(Range<u64>, Relocation)>;

    /// Leaves it to the linker to fill in a function's reference to itself, with a symbol.
    fn relocate_self_reference(
        &self,
        section: &mut [u8],
        reference: SelfReference,
        symbol: SymbolId,
    ) -> Relocation;

    // New code.

    /// Stands in for the entry of `function`, and goes on to `body` if no guard matches.
    fn guard_stub(&self, function: &[u8], guards: &[GuardSymbols], body: SymbolId) -> Stub;

    /// Stands in for the entry of `function`, and only jumps.
    fn jump_stub(&self, function: &[u8], destination: SymbolId) -> Stub;

    /// Passes `hint` to `overload` as the argument at `position`, which counts from 0.
    fn hint_stub(&self, position: u8, hint: u8, overload: SymbolId) -> Stub;
}

/// An object that lacked these notes would make the stack executable, and turn off protections for the whole link.
pub fn object_without_code(machine: &dyn Machine) -> write::Object<'static> {
    let mut object = write::Object::new(
        BinaryFormat::Elf,
        machine.architecture(),
        Endianness::Little,
    );
    object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    let (property, value) = machine.abi().protections;
    object.add_elf_gnu_property_u32(property, value);
    object
}
