//! A relocation, and what its kind means on any machine.

use std::ops::Range;

use object::elf;

define_id!(SymbolId);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relocation {
    pub offset: u64,
    pub kind: elf::RelocationType,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Writes nothing, but keeps its symbol's section from being collected.
    KeepAlive,
    /// Writes the symbol's address, in this many bytes.
    Address(u8),
    /// Writes the distance from the field to the symbol, in this many bytes.
    Distance(u8),
    /// Writes the distance to the GOT, which the large code model adds to a label's address.
    DistanceToGot,
    /// The loader looks the symbol up, for a slot of the GOT.
    Lookup,
    /// The loader adds the load address to the addend.
    Rebase,
    Other,
}

/// The part of a sorted list that applies to a range of offsets.
pub fn relocations_in(relocations: &[Relocation], range: Range<u64>) -> &[Relocation] {
    let rest =
        &relocations[relocations.partition_point(|relocation| relocation.offset < range.start)..];
    &rest[..rest.partition_point(|relocation| relocation.offset < range.end)]
}
