//! Changes where an instruction of an object points, without changing its length.
//!
//! ```text
//! e8 rel32     call g            stays
//! ff 15 rel32  call *g@GOT       67 e8 rel32   addr32 call
//! ff 25 rel32  jmp  *g@GOT       e9 rel32 90   jmp; nop
//! ```

use std::ops::Range;

use iced_x86::FlowControl;
use object::elf;

use super::stubs::JUMP;
use super::{REL32_SIZE, branch_target, decoder};
use crate::native::machine::{Relocation, SymbolId};

/// `call *slot(%rip)` and `jmp *slot(%rip)`, without prefixes.
const THROUGH_GOT_SIZE: usize = 6;
/// A call with a prefix that does nothing, which linkers also use to keep the length.
const PADDED_CALL: [u8; 2] = [0x67, 0xe8];
const NOP: u8 = 0x90;

/// The byte before any other relative field is a ModRM byte, and never one of these opcodes.
pub fn is_branch(section: &[u8], relocation: &Relocation) -> bool {
    let before = &section[..relocation.offset as usize];
    [elf::R_X86_64_PC32, elf::R_X86_64_PLT32].contains(&relocation.kind)
        && matches!(before, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f])
}

pub fn redirect(
    section: &mut [u8],
    offset: u64,
    symbol: SymbolId,
) -> Option<(Range<u64>, Relocation)> {
    let instruction = decoder(offset, section.get(offset as usize..)?).decode();
    let extent = offset..instruction.next_ip();
    let bytes = &mut section[extent.start as usize..extent.end as usize];
    let is_through_got = instruction.is_ip_rel_memory_operand() && bytes.len() == THROUGH_GOT_SIZE;
    let has_rel32 = branch_target(&instruction).is_some() && bytes.len() as u64 > REL32_SIZE;

    let field = match instruction.flow_control() {
        _ if has_rel32 => extent.end - REL32_SIZE,
        FlowControl::IndirectCall if is_through_got => {
            bytes[..PADDED_CALL.len()].copy_from_slice(&PADDED_CALL);
            extent.end - REL32_SIZE
        }
        FlowControl::IndirectBranch if is_through_got => {
            bytes.fill(NOP);
            bytes[..JUMP.len()].copy_from_slice(&JUMP);
            offset + JUMP.len() as u64
        }
        _ => return None,
    };
    Some((
        extent,
        point_at(section, field, elf::R_X86_64_PLT32, symbol),
    ))
}

/// Has the linker fill the four bytes at the end of an instruction with the distance to a symbol.
pub fn point_at(
    section: &mut [u8],
    field: u64,
    kind: elf::RelocationType,
    symbol: SymbolId,
) -> Relocation {
    // GNU ld up to 2.36 adds what the field holds to the addend.
    section[field as usize..(field + REL32_SIZE) as usize].fill(0);
    Relocation {
        offset: field,
        kind,
        symbol,
        addend: -(REL32_SIZE as i64),
    }
}
