//! Finds the instructions by which control leaves a function for another.
//!
//! Compilers put no data into x86-64 functions, so one linear sweep sees every instruction. Assembly
//! may: a function counts as decoded only if the sweep ends at its end, and every jump within it
//! lands on an instruction that the sweep saw.
//!
//! ```text
//!  0  call g            a site: a call of g
//!  5  je   0            no site: it stays in the function
//!  7  jne  h            a site: a conditional tail jump
//! 13  add  %rcx, %rax
//! 16  jmp  *%rax        no site: a sum is an entry of a jump table
//! 18  jmp  *8(%rax)     a site: an indirect tail jump
//! ```

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::{branch_target, decoder};
use crate::native::machine::{Destination, Site, Surroundings, Transfer, Undecodable};

/// A PLT entry reads its slot after an `endbr64` and the loading of an index, at the latest.
const PLT_INSTRUCTIONS: usize = 3;

/// Each takes its destination in a register, and goes there with the caller's return address in place.
const INDIRECT_THUNKS: [&[u8]; 4] = [
    b"__x86_indirect_thunk_",
    b"__llvm_retpoline_",
    b"__llvm_external_retpoline_",
    b"__llvm_lvi_thunk_",
];

pub fn is_indirect_thunk(name: &[u8]) -> bool {
    INDIRECT_THUNKS.iter().any(|start| name.starts_with(start))
}

pub fn slot_of_plt_entry(address: u64, code: &[u8]) -> Option<u64> {
    decoder(address, code)
        .into_iter()
        .take(PLT_INSTRUCTIONS)
        .find(|instruction| instruction.is_ip_rel_memory_operand())
        .map(|instruction| instruction.ip_rel_memory_address())
}

pub fn disassemble<'a>(
    address: u64,
    code: &[u8],
    surroundings: &dyn Surroundings<'a>,
) -> Result<Vec<Site<'a>>, Undecodable> {
    let size = u32::try_from(code.len()).map_err(|_| Undecodable { offset: 0 })?;
    let offset_of = |place: u64| {
        let offset = u32::try_from(place.wrapping_sub(address)).ok();
        offset.filter(|&offset| offset < size)
    };
    let mut sites = Vec::new();
    let mut starts_instruction = vec![false; code.len()];
    let mut labels = Vec::new();
    let mut sums = Sums::default();

    for instruction in decoder(address, code) {
        let offset = instruction.ip().wrapping_sub(address) as u32;
        if instruction.is_invalid() {
            return Err(Undecodable { offset });
        }
        starts_instruction[offset as usize] = true;
        let is_table_jump = sums.step(&instruction);
        let Some(transfer) = transfer(&instruction) else {
            continue;
        };
        let destination = if let Some(target) = branch_target(&instruction) {
            if let (Transfer::Jump, Some(label)) = (transfer, offset_of(target)) {
                labels.push(label);
                continue;
            }
            // An unreachable block is empty, so its label may be the next function's address.
            // The assembler makes no jump to another section short.
            let is_short = instruction.is_jmp_short() || instruction.is_jcc_short();
            if is_short && target.wrapping_sub(address) == u64::from(size) {
                continue;
            }
            if transfer == Transfer::Jump && surroundings.is_in_function(target) {
                continue;
            }
            surroundings.destination_at(target)
        } else if instruction.is_ip_rel_memory_operand() {
            surroundings.destination_in_slot(instruction.ip_rel_memory_address())
        } else {
            let first_entry =
                absolute_table(&instruction).and_then(|table| surroundings.word_at(table));
            let is_label = |entry| offset_of(entry) > Some(0) || surroundings.is_in_function(entry);
            if transfer == Transfer::Jump && (is_table_jump || first_entry.is_some_and(is_label)) {
                continue;
            }
            Destination::Indirect
        };
        sites.push(Site {
            offset,
            length: instruction.len() as u8,
            transfer,
            destination,
        });
    }
    labels.retain(|&label| !starts_instruction[label as usize]);
    match labels.first() {
        Some(&offset) => Err(Undecodable { offset }),
        None => Ok(sites),
    }
}

fn transfer(instruction: &Instruction) -> Option<Transfer> {
    match instruction.flow_control() {
        // `syscall` and its like count as calls, too.
        FlowControl::Call | FlowControl::IndirectCall => {
            (instruction.mnemonic() == Mnemonic::Call).then_some(Transfer::Call)
        }
        FlowControl::UnconditionalBranch
        | FlowControl::ConditionalBranch
        | FlowControl::IndirectBranch => Some(Transfer::Jump),
        _ => None,
    }
}

/// The table in `jmp *table(,%index,8)`, which is how code that is not position-independent switches.
fn absolute_table(instruction: &Instruction) -> Option<u64> {
    let is_indexed = instruction.op0_kind() == OpKind::Memory
        && instruction.memory_base() == Register::None
        && instruction.memory_index() != Register::None;
    is_indexed.then(|| instruction.memory_displacement64())
}

/// The registers that were last written by adding another register, as a bit for each.
///
/// A position-independent jump table holds distances, which are added to its address. A pointer to a
/// function is loaded whole.
#[derive(Default)]
struct Sums(u32);

impl Sums {
    /// Takes the next instruction, and says whether its first operand was such a register.
    fn step(&mut self, instruction: &Instruction) -> bool {
        let register = instruction.op0_register().full_register();
        let mut was_sum = false;
        if instruction.op0_kind() == OpKind::Register && register.is_gpr64() {
            let bit = 1 << register.number();
            was_sum = self.0 & bit != 0;
            self.0 &= !bit;
            if instruction.mnemonic() == Mnemonic::Add && instruction.op1_kind() == OpKind::Register
            {
                self.0 |= bit;
            }
        }
        // A call overwrites registers, and what follows a jump is reached from elsewhere.
        if instruction.flow_control() != FlowControl::Next {
            self.0 = 0;
        }
        was_sum
    }
}
