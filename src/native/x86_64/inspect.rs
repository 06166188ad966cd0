//! Disassembles a function in its object, to find the addresses that the assembler filled in itself.
//!
//! The assembler leaves no relocation where an instruction points into its own section. For a jump
//! within the function, that is right in a copy too. Every other case needs a relocation or is a hazard.

use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind};

use super::{REL32_SIZE, decoder};
use crate::native::hazard::Hazard;
use crate::native::machine::{Inspection, Relocation, SelfReference, relocations_in};

pub fn inspect(
    section: &[u8],
    range: Range<u64>,
    relocations: &[Relocation],
) -> Result<Inspection, Hazard> {
    let bytes = section.get(range.start as usize..range.end as usize);
    let mut decoder = decoder(range.start, bytes.ok_or(Hazard::UnreadableObject)?);
    let mut code = Inspection::default();
    let mut starts = Vec::new();
    let mut labels = Vec::new();
    let mut runs_on = true;
    let mut previous = Instruction::default();

    while decoder.can_decode() {
        let instruction = decoder.decode();
        if instruction.is_invalid() {
            return Err(Hazard::UnusualCode);
        }
        starts.push(instruction.ip());
        let relocations = relocations_in(relocations, instruction.ip()..instruction.next_ip());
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
                note_address(&mut code, &instruction, target, &range);
            } else if range.start <= target && target < range.end {
                labels.push(target);
            } else if target == section.len() as u64 && target == range.end {
                // The compiler's way to say that a branch is never taken.
            } else if fields.immediate_size() == REL32_SIZE as usize {
                code.hazard = Some(Hazard::SharesSection);
            } else {
                // A short jump has no room for another destination.
                return Err(Hazard::SharesSection);
            }
        } else if instruction.is_ip_rel_memory_operand() && !is_relocated(displacement) {
            note_address(
                &mut code,
                &instruction,
                instruction.ip_rel_memory_address(),
                &range,
            );
        }

        if instruction.flow_control() == FlowControl::IndirectBranch {
            note_table_jump(&mut code, &instruction, &previous, displacement);
            code.jumps_through_register |= instruction.op0_kind() == OpKind::Register;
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
    Ok(code)
}

fn note_address(
    code: &mut Inspection,
    instruction: &Instruction,
    address: u64,
    function: &Range<u64>,
) {
    let is_call = instruction.is_call_near();
    if address == function.start && (is_call || instruction.mnemonic() == Mnemonic::Lea) {
        code.self_references.push(SelfReference {
            field: instruction.next_ip() - REL32_SIZE,
            is_call,
        });
    } else {
        code.hazard.get_or_insert(Hazard::InnerLabel);
    }
}

/// Unoptimized code loads the table's entry into a register first.
fn note_table_jump(
    code: &mut Inspection,
    jump: &Instruction,
    previous: &Instruction,
    displacement: u64,
) {
    if jump.op0_kind() == OpKind::Memory {
        code.table_operands.push(displacement);
    } else if previous.mnemonic() == Mnemonic::Mov
        && previous.op1_kind() == OpKind::Memory
        && previous.op0_register() == jump.op0_register()
    {
        let field = previous.next_ip().saturating_sub(REL32_SIZE);
        code.table_operands.push(field);
    }
}
