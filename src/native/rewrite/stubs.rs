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

use object::elf;

use crate::native::objects::elf::{Relocation, SymbolId};
use crate::native::objects::index::REL32_SIZE;

pub const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
const SAVE_R11: [u8; 5] = [0x4c, 0x89, 0x5c, 0x24, 0xf8];
const RESTORE_R11: [u8; 5] = [0x4c, 0x8b, 0x5c, 0x24, 0xf8];
const COMPARE_R11_WITH_RETURN_ADDRESS: [u8; 4] = [0x4c, 0x39, 0x1c, 0x24];
const TEST_R11: [u8; 3] = [0x4d, 0x85, 0xdb];
const JUMP_TO_R11: [u8; 3] = [0x41, 0xff, 0xe3];

// Each of these is followed by a distance of four bytes.
const LEA_TO_R11: [u8; 3] = [0x4c, 0x8d, 0x1d];
const LOAD_R11: [u8; 3] = [0x4c, 0x8b, 0x1d];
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

#[derive(Default)]
pub struct Stub {
    pub code: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

impl Stub {
    pub fn begin_guards(with_endbr64: bool) -> Self {
        let mut stub = Self::default();
        if with_endbr64 {
            stub.code.extend(ENDBR64);
        }
        stub.code.extend(SAVE_R11);
        stub
    }

    pub fn guard(&mut self, caller: SymbolId, return_offset: u32, clone: SymbolId) {
        self.refer(&LEA_TO_R11, elf::R_X86_64_PC32, caller, return_offset);
        self.code.extend(COMPARE_R11_WITH_RETURN_ADDRESS);
        self.code.extend(RESTORE_R11);
        self.refer(&JUMP_IF_EQUAL, elf::R_X86_64_PLT32, clone, 0);
    }

    pub fn jump(&mut self, destination: SymbolId) {
        self.refer(&JUMP, elf::R_X86_64_PLT32, destination, 0);
    }

    /// `position` counts from 0.
    pub fn set_argument(&mut self, position: u8, value: u8) {
        self.code.extend(SET_ARGUMENT[usize::from(position)]);
        self.code.extend(u32::from(value).to_le_bytes());
    }

    /// Jumps to a weak symbol if the loader found it, and otherwise to `fallback`.
    pub fn jump_if_defined(&mut self, weak: SymbolId, fallback: SymbolId) {
        self.refer(&LOAD_R11, elf::R_X86_64_GOTPCREL, weak, 0);
        self.code.extend(TEST_R11);
        self.refer(&JUMP_IF_EQUAL, elf::R_X86_64_PLT32, fallback, 0);
        self.code.extend(JUMP_TO_R11);
    }

    fn refer(&mut self, opcode: &[u8], kind: elf::RelocationType, symbol: SymbolId, offset: u32) {
        self.code.extend(opcode);
        self.relocations.push(Relocation {
            offset: self.code.len() as u64,
            kind,
            symbol,
            addend: i64::from(offset) - REL32_SIZE,
        });
        self.code.extend([0; REL32_SIZE as usize]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::growth::{GUARD_BYTES, STUB_BYTES};

    #[test]
    fn the_planner_knows_the_size_of_guards() {
        const MOST_PADDING: u64 = 15;
        let size_with = |guards: usize| {
            let mut stub = Stub::begin_guards(true);
            for _ in 0..guards {
                stub.guard(SymbolId(1), 0, SymbolId(2));
            }
            stub.jump(SymbolId(3));
            stub.code.len() as u64
        };
        assert_eq!(size_with(2) - size_with(1), GUARD_BYTES);
        assert!(size_with(0) + MOST_PADDING <= STUB_BYTES);
    }
}
