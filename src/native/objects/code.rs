//! Disassembles a function in its object, to find the addresses that the assembler filled in itself.
//!
//! The assembler leaves no relocation where an instruction points into its own section. For a jump
//! within the function, that is right in a copy too. Every other case needs a relocation or is a hazard.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};
use object::elf;

use super::elf::{Object, SectionId};
use super::index::REL32_SIZE;
use crate::native::hazard::Hazard;

#[derive(Default)]
pub struct Code {
    pub self_references: Vec<SelfReference>,
    /// The offsets of the fields that hold the table in `jmp *table(,%index,8)`.
    pub table_operands: Vec<u64>,
    /// Why a copy of these instructions might not do what they do.
    pub hazard: Option<Hazard>,
}

/// A call of the function itself, or its own address, without a relocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SelfReference {
    /// The offset of the instruction's last four bytes.
    pub field: u64,
    pub is_call: bool,
}

/// Fails if not even the function's calls can be changed.
pub fn read(object: &Object, section: SectionId, range: Range<u64>) -> Result<Code, Hazard> {
    let bytes = object.data(section);
    let bytes = bytes.get(range.start as usize..range.end as usize);
    let bytes = bytes.ok_or(Hazard::UnreadableObject)?;
    let mut decoder = Decoder::with_ip(64, bytes, range.start, DecoderOptions::NONE);
    let mut code = Code::default();
    let mut starts = Vec::new();
    let mut labels = Vec::new();
    let mut runs_on = true;
    let mut jumps_through_register = false;
    let mut previous = Instruction::default();

    while decoder.can_decode() {
        let instruction = decoder.decode();
        if instruction.is_invalid() {
            return Err(Hazard::UnusualCode);
        }
        starts.push(instruction.ip());
        let relocations =
            object.sections[section].relocations_in(instruction.ip()..instruction.next_ip());
        let fields = decoder.get_constant_offsets(&instruction);
        let displacement = instruction.ip() + fields.displacement_offset() as u64;
        let immediate = instruction.ip() + fields.immediate_offset() as u64;
        let is_relocated = |field| {
            relocations
                .iter()
                .any(|relocation| relocation.offset == field)
        };
        // A relocation that only marks an instruction is at its start. Any other one is in data.
        let places = [instruction.ip(), displacement, immediate];
        if relocations
            .iter()
            .any(|relocation| !places.contains(&relocation.offset))
        {
            return Err(Hazard::UnusualCode);
        }

        if instruction.op0_kind() == OpKind::NearBranch64 && !is_relocated(immediate) {
            let target = instruction.near_branch_target();
            if instruction.mnemonic() == Mnemonic::Call {
                code.note_address(&instruction, target, &range);
            } else if range.start <= target && target < range.end {
                labels.push(target);
            } else if target == object.sections[section].size() && target == range.end {
                // The compiler's way to say that a branch is never taken.
            } else if fields.immediate_size() == REL32_SIZE as usize {
                code.hazard = Some(Hazard::SharesSection);
            } else {
                // A short jump has no room for another destination.
                return Err(Hazard::SharesSection);
            }
        } else if instruction.is_ip_rel_memory_operand() && !is_relocated(displacement) {
            code.note_address(&instruction, instruction.ip_rel_memory_address(), &range);
        }

        if instruction.flow_control() == FlowControl::IndirectBranch {
            code.note_table_jump(&instruction, &previous, displacement);
            jumps_through_register |= instruction.op0_kind() == OpKind::Register;
        }
        if instruction.mnemonic() != Mnemonic::Nop {
            runs_on = instruction.flow_control() == FlowControl::Next;
        }
        previous = instruction;
    }

    if labels
        .iter()
        .any(|label| starts.binary_search(label).is_err())
    {
        return Err(Hazard::UnusualCode);
    }
    if runs_on {
        code.hazard.get_or_insert(Hazard::UnusualCode);
    }
    if may_count_from_entry(object, section, &range, &code, jumps_through_register) {
        code.hazard.get_or_insert(Hazard::InnerLabel);
    }
    Ok(code)
}

/// A label can lie at the entry too, and then looks like the function's address. The large code
/// model finds the GOT from such a label, and a computed goto can add distances to one.
fn may_count_from_entry(
    object: &Object,
    section: SectionId,
    range: &Range<u64>,
    code: &Code,
    jumps_through_register: bool,
) -> bool {
    let mut takes_entry = code
        .self_references
        .iter()
        .any(|reference| !reference.is_call);
    for relocation in object.sections[section].relocations_in(range.clone()) {
        if relocation.kind == elf::R_X86_64_GOTPC64 {
            return true;
        }
        let symbol = &object.symbols[relocation.symbol];
        takes_entry |= symbol.kind() == elf::STT_SECTION && symbol.section() == Some(section);
    }
    takes_entry && jumps_through_register
}

impl Code {
    fn note_address(&mut self, instruction: &Instruction, address: u64, function: &Range<u64>) {
        let is_call = instruction.is_call_near();
        if address == function.start && (is_call || instruction.mnemonic() == Mnemonic::Lea) {
            self.self_references.push(SelfReference {
                field: instruction.next_ip() - REL32_SIZE as u64,
                is_call,
            });
        } else {
            self.hazard.get_or_insert(Hazard::InnerLabel);
        }
    }

    /// Unoptimized code loads the table's entry into a register first.
    fn note_table_jump(&mut self, jump: &Instruction, previous: &Instruction, displacement: u64) {
        if jump.op0_kind() == OpKind::Memory {
            self.table_operands.push(displacement);
        } else if previous.mnemonic() == Mnemonic::Mov
            && previous.op1_kind() == OpKind::Memory
            && previous.op0_register() == jump.op0_register()
        {
            let field = previous.next_ip().saturating_sub(REL32_SIZE as u64);
            self.table_operands.push(field);
        }
    }
}

/// The instruction at the start of `bytes`, if it is loaded at `address`.
pub fn decode(bytes: &[u8], address: u64) -> Instruction {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode()
}
