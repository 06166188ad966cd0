//! What a machine finds in a function's instructions.

use crate::native::hazard::Hazard;

/// A call, or a jump that leaves its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site<'a> {
    /// Of the instruction's first byte in its function, prefixes included.
    pub offset: u32,
    pub length: u8,
    pub transfer: Transfer,
    pub destination: Destination<'a>,
}

impl Site<'_> {
    /// The offset of the next instruction, to which a call returns.
    pub fn end(&self) -> u32 {
        self.offset + u32::from(self.length)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    Call,
    /// A tail call, conditional or not. It leaves no frame in a stack.
    Jump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Destination<'a> {
    /// The function of the target at this address. The link bound the site to it.
    Function(u64),
    /// A name that the loader looks up. A shared library calls its own exported functions so.
    Import(&'a [u8]),
    /// Through a pointer.
    Indirect,
    /// An ifunc, or code at which no function starts.
    Elsewhere,
}

/// A function whose bytes are not all instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecodable {
    /// Where in the function that shows.
    pub offset: u32,
}

/// What the rest of the file says about the addresses in a function's instructions.
pub trait Surroundings<'a> {
    fn destination_at(&self, address: u64) -> Destination<'a>;
    /// Where the pointer that is stored at this address leads.
    fn destination_in_slot(&self, slot: u64) -> Destination<'a>;
    /// Whether the address is in another piece of the function that is being read.
    fn is_in_function(&self, address: u64) -> bool;
    fn word_at(&self, address: u64) -> Option<u64>;
}

/// One test of the return address, in linked code.
#[derive(Debug, PartialEq)]
pub struct GuardRead {
    pub return_address: u64,
    pub destination: u64,
    /// Of what runs if the test fails.
    pub next: u64,
}

/// What ties a function to its place in an object, besides its relocations.
#[derive(Default)]
pub struct Inspection {
    pub self_references: Vec<SelfReference>,
    /// The offsets of the fields that name a table which is read only to jump to an entry.
    pub table_operands: Vec<u64>,
    pub jumps_through_register: bool,
    /// Why a copy of these instructions might not do what they do.
    pub hazard: Option<Hazard>,
}

/// A call of the function itself, or its own address, which the assembler has filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SelfReference {
    /// The offset at which a relocation would apply.
    pub field: u64,
    pub is_call: bool,
}
