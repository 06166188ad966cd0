//! x86-64, as the System V ABI has it.

mod inspect;
mod patch;
mod relocations;
mod sites;
mod stubs;
#[cfg(test)]
mod tests;

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind};
use object::Architecture;
use object::elf::{self, RelocationType};

use super::hazard::Hazard;
use super::machine::{
    Abi, Effect, GuardRead, GuardSymbols, Inspection, Machine, Relocation, SelfReference, Site,
    Stub, Surroundings, SymbolId, Undecodable,
};

/// The size of the field that a call, a jump or a `%rip`-relative operand ends with.
const REL32_SIZE: u64 = 4;
const SHF_X86_64_LARGE: elf::SectionFlags = elf::SectionFlags(0x1000_0000);

const ABI: Abi = Abi {
    elf_machine: elf::EM_X86_64,
    function_alignment: 16,
    section_flags: SHF_X86_64_LARGE,
    unwind_section: elf::SHT_X86_64_UNWIND,
    stub_cie: &stubs::CIE,
    protections: (
        elf::GNU_PROPERTY_X86_FEATURE_1_AND,
        elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
    ),
};

pub struct X86_64;

impl Machine for X86_64 {
    fn architecture(&self) -> Architecture {
        Architecture::X86_64
    }

    fn abi(&self) -> &'static Abi {
        &ABI
    }

    fn effect(&self, kind: RelocationType) -> Effect {
        relocations::effect(kind)
    }

    fn relocation_for(&self, effect: Effect) -> RelocationType {
        relocations::kind_for(effect)
    }

    fn addend_bias(&self, kind: RelocationType) -> i64 {
        relocations::addend_bias(kind)
    }

    fn sites<'a>(
        &self,
        address: u64,
        code: &[u8],
        surroundings: &dyn Surroundings<'a>,
    ) -> Result<Vec<Site<'a>>, Undecodable> {
        sites::disassemble(address, code, surroundings)
    }

    fn is_indirect_thunk(&self, name: &[u8]) -> bool {
        sites::is_indirect_thunk(name)
    }

    fn slot_of_plt_entry(&self, address: u64, code: &[u8]) -> Option<u64> {
        sites::slot_of_plt_entry(address, code)
    }

    fn branch_target(&self, address: u64, code: &[u8]) -> Option<u64> {
        branch_target(&decoder(address, code).decode())
    }

    fn read_guard(&self, address: u64, code: &[u8]) -> Option<GuardRead> {
        stubs::read_guard(address, code)
    }

    fn inspect(
        &self,
        section: &[u8],
        function: Range<u64>,
        relocations: &[Relocation],
    ) -> Result<Inspection, Hazard> {
        inspect::inspect(section, function, relocations)
    }

    fn is_branch(&self, section: &[u8], relocation: &Relocation) -> bool {
        patch::is_branch(section, relocation)
    }

    fn redirect(
        &self,
        section: &mut [u8],
        offset: u64,
        symbol: SymbolId,
    ) -> Option<(Range<u64>, Relocation)> {
        patch::redirect(section, offset, symbol)
    }

    fn relocate_self_reference(
        &self,
        section: &mut [u8],
        reference: SelfReference,
        symbol: SymbolId,
    ) -> Relocation {
        patch::point_at(section, reference.field, elf::R_X86_64_PC32, symbol)
    }

    fn guard_stub(&self, function: &[u8], guards: &[GuardSymbols], body: SymbolId) -> Stub {
        stubs::guards(function, guards, body)
    }

    fn jump_stub(&self, function: &[u8], destination: SymbolId) -> Stub {
        stubs::jump(function, destination)
    }

    fn hint_stub(&self, position: u8, hint: u8, overload: SymbolId) -> Stub {
        stubs::hint(position, hint, overload)
    }
}

/// For `code` that is loaded at `address`.
fn decoder(address: u64, code: &[u8]) -> Decoder<'_> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE)
}

fn branch_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch_target())
}
