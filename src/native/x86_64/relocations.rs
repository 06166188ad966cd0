//! The relocation types that matter to cloning.

use object::elf::{self, RelocationType};

use super::REL32_SIZE;
use crate::native::machine::Effect;

const EFFECTS: [(RelocationType, Effect); 9] = [
    (elf::R_X86_64_NONE, Effect::KeepAlive),
    (elf::R_X86_64_32, Effect::Address(4)),
    (elf::R_X86_64_64, Effect::Address(8)),
    (elf::R_X86_64_PC32, Effect::Distance(4)),
    (elf::R_X86_64_PC64, Effect::Distance(8)),
    (elf::R_X86_64_GOTPC64, Effect::DistanceToGot),
    (elf::R_X86_64_GLOB_DAT, Effect::Lookup),
    (elf::R_X86_64_JUMP_SLOT, Effect::Lookup),
    (elf::R_X86_64_RELATIVE, Effect::Rebase),
];

/// These fill the last four bytes of an instruction.
const AT_END_OF_INSTRUCTION: [RelocationType; 5] = [
    elf::R_X86_64_PC32,
    elf::R_X86_64_PLT32,
    elf::R_X86_64_GOTPCREL,
    elf::R_X86_64_GOTPCRELX,
    elf::R_X86_64_REX_GOTPCRELX,
];

pub fn effect(kind: RelocationType) -> Effect {
    let listed = EFFECTS.iter().find(|(listed, _)| *listed == kind);
    listed.map_or(Effect::Other, |&(_, effect)| effect)
}

pub fn kind_for(effect: Effect) -> RelocationType {
    let listed = EFFECTS.iter().find(|(_, listed)| *listed == effect);
    listed.expect("no other relocation is written").0
}

/// An instruction counts from its end, and a relocation from the start of the field.
pub fn addend_bias(kind: RelocationType) -> i64 {
    match AT_END_OF_INSTRUCTION.contains(&kind) {
        true => REL32_SIZE as i64,
        false => 0,
    }
}
