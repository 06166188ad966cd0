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

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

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
    fn word_at(&self, address: u64) -> Option<u64>;
}

pub fn disassemble<'a>(
    address: u64,
    code: &[u8],
    surroundings: &impl Surroundings<'a>,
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

    for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        let offset = instruction.ip().wrapping_sub(address) as u32;
        if instruction.is_invalid() {
            return Err(Undecodable { offset });
        }
        starts_instruction[offset as usize] = true;
        let is_table_jump = sums.step(&instruction);
        let Some(transfer) = transfer(&instruction) else {
            continue;
        };
        let destination = if instruction.op0_kind() == OpKind::NearBranch64 {
            let target = instruction.near_branch_target();
            if let (Transfer::Jump, Some(label)) = (transfer, offset_of(target)) {
                labels.push(label);
                continue;
            }
            surroundings.destination_at(target)
        } else if instruction.is_ip_rel_memory_operand() {
            surroundings.destination_in_slot(instruction.ip_rel_memory_address())
        } else {
            let first_entry = absolute_table(&instruction)
                .and_then(|table| offset_of(surroundings.word_at(table)?));
            if transfer == Transfer::Jump && (is_table_jump || first_entry > Some(0)) {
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
