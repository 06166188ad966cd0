//! The machine code of guards and hints.
//!
//! Guards compare the return address with each call that should run a clone:
//!
//! ```text
//! f:  endbr64                       if the function starts with one
//!     mov  %r11, -8(%rsp)
//!     lea  caller+0x2a(%rip), %r11  ┐
//!     cmp  %r11, (%rsp)             │ for each guard
//!     mov  -8(%rsp), %r11           │
//!     je   f.memprof.1              ┘
//!     jmp  f.unguarded
//! ```
//!
//! Some calling conventions pass an argument in `%r11` or promise to keep it, and an object does not
//! say which one a function has. So `%r11` is saved in the red zone, and only the flags change.

use iced_x86::Mnemonic;
use object::elf;

use super::{REL32_SIZE, branch_target, decoder};
use crate::native::machine::{GuardRead, GuardSymbols, Relocation, Stub, SymbolId};

/// The most instructions up to a guard's branch.
const LONGEST_GUARD: usize = 8;

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
const SAVE_R11: [u8; 5] = [0x4c, 0x89, 0x5c, 0x24, 0xf8];
const RESTORE_R11: [u8; 5] = [0x4c, 0x8b, 0x5c, 0x24, 0xf8];
const COMPARE_R11_WITH_RETURN_ADDRESS: [u8; 4] = [0x4c, 0x39, 0x1c, 0x24];

// Each of these is followed by a distance of four bytes.
const LEA_TO_R11: [u8; 3] = [0x4c, 0x8d, 0x1d];
const JUMP_IF_EQUAL: [u8; 2] = [0x0f, 0x84];
pub const JUMP: [u8; 1] = [0xe9];

/// `mov $imm32` to `%edi`, `%esi`, `%edx`, `%ecx`, `%r8d` and `%r9d`.
const SET_ARGUMENT: [&[u8]; 6] = [
    &[0xbf],
    &[0xbe],
    &[0xba],
    &[0xb9],
    &[0x41, 0xb8],
    &[0x41, 0xb9],
];

/// Describes code that leaves the return address on top of the stack.
#[rustfmt::skip]
pub const CIE: [u8; 24] = [
    20, 0, 0, 0,   // length
    0, 0, 0, 0,    // this is a CIE
    1,             // version
    b'z', b'R', 0, // FDEs have augmentation data, and say how addresses are stored
    1, 0x78, 16,   // code alignment 1, data alignment -8, return address in column 16
    1, 0x1b,       // addresses are 4 bytes, signed and relative
    0x0c, 7, 8,    // DW_CFA_def_cfa %rsp, 8
    0x90, 1,       // DW_CFA_offset column 16 at CFA - 8
    0, 0,          // padding
];

/// An indirect call may land on it if it may land on `function`.
fn entry_like(function: &[u8]) -> Stub {
    let mut stub = Stub::default();
    if function.starts_with(&ENDBR64) {
        stub.code.extend(ENDBR64);
    }
    stub
}

pub fn jump(function: &[u8], destination: SymbolId) -> Stub {
    let mut stub = entry_like(function);
    branch(&mut stub, &JUMP, destination);
    stub
}

pub fn guards(function: &[u8], guards: &[GuardSymbols], body: SymbolId) -> Stub {
    let mut stub = entry_like(function);
    stub.code.extend(SAVE_R11);
    for guard in guards {
        let offset = guard.return_offset;
        refer(
            &mut stub,
            &LEA_TO_R11,
            elf::R_X86_64_PC32,
            guard.caller,
            offset,
        );
        stub.code.extend(COMPARE_R11_WITH_RETURN_ADDRESS);
        stub.code.extend(RESTORE_R11);
        branch(&mut stub, &JUMP_IF_EQUAL, guard.clone);
    }
    branch(&mut stub, &JUMP, body);
    stub
}

pub fn read_guard(address: u64, code: &[u8]) -> Option<GuardRead> {
    let mut loaded = None;
    for instruction in decoder(address, code).into_iter().take(LONGEST_GUARD) {
        if instruction.mnemonic() == Mnemonic::Lea {
            loaded = Some(instruction.ip_rel_memory_address());
        }
        if let Some(destination) = branch_target(&instruction) {
            let guard = GuardRead {
                return_address: loaded?,
                destination,
                next: instruction.next_ip(),
            };
            return (instruction.mnemonic() == Mnemonic::Je).then_some(guard);
        }
    }
    None
}

pub fn hint(position: u8, hint: u8, overload: SymbolId) -> Stub {
    let mut stub = Stub::default();
    stub.code.extend(SET_ARGUMENT[usize::from(position)]);
    stub.code.extend(u32::from(hint).to_le_bytes());
    branch(&mut stub, &JUMP, overload);
    stub
}

fn branch(stub: &mut Stub, opcode: &[u8], destination: SymbolId) {
    refer(stub, opcode, elf::R_X86_64_PLT32, destination, 0);
}

fn refer(stub: &mut Stub, opcode: &[u8], kind: elf::RelocationType, symbol: SymbolId, offset: u32) {
    stub.code.extend(opcode);
    stub.relocations.push(Relocation {
        offset: stub.code.len() as u64,
        kind,
        symbol,
        addend: i64::from(offset) - REL32_SIZE as i64,
    });
    stub.code.extend([0; REL32_SIZE as usize]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::growth::{GUARD_BYTES, STUB_BYTES};

    #[test]
    fn the_planner_knows_the_size_of_guards() {
        const MOST_PADDING: u64 = 15;
        let size_with = |count: u32| {
            let guard = |return_offset| GuardSymbols {
                caller: SymbolId(1),
                return_offset,
                clone: SymbolId(2),
            };
            let tests: Vec<_> = (0..count).map(guard).collect();
            guards(&ENDBR64, &tests, SymbolId(3)).code.len() as u64
        };
        assert_eq!(size_with(2) - size_with(1), GUARD_BYTES);
        assert!(size_with(0) + MOST_PADDING <= STUB_BYTES);
    }
}
