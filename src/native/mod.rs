//! Puts a plan into a program at link time, by copying functions in its machine code.
//!
//! ```text
//! objects ─ linker ─ target ─┬─ matching ─ program ─ (planner) ─ plan ─ edits
//!                  profile ──┘                                            └─ rewrite ─ linker
//! ```
//!
//! These are the parts, and `crate::link` runs them in order. Each may use only those above it, and
//! `tests/imports.rs` holds the source to that.
//!
//! | Part         | Job                                                      | It knows nothing of          |
//! | ------------ | -------------------------------------------------------- | ---------------------------- |
//! | `hazard`     | The reasons to leave a function alone                    | code                         |
//! | `symbols`    | What the spelling of a symbol says                       | code                         |
//! | `edits`      | A plan as changes to the target's instructions           | objects                      |
//! | `facts`      | What a link tells a server about its target              | objects                      |
//! | `machine/`   | The questions that depend on the instruction set         | any one machine              |
//! | `x86_64/`    | The answers: all opcodes, registers and relocation types | files, plans                 |
//! | `target/`    | A linked file's functions and their calls                | objects, profiles            |
//! | `debug/`     | The target's debug info, and the same for its clones     | plans                        |
//! | `matching/`  | A profile and a target, as a program for the planners    | objects, the linker          |
//! | `objects/`   | Reads objects and archives, and finds their hazards      | the target, profiles         |
//! | `rewrite/`   | Writes edits into copies of objects                      | profiles, files, the linker  |
//! | `linker/`    | Runs the user's link command, and checks what it makes   | profiles, plans              |
//! | `allocator/` | Chooses and builds what acts on the hints                | machine code                 |

pub mod allocator;
pub mod debug;
pub mod edits;
pub mod facts;
pub mod hazard;
pub mod linker;
pub mod machine;
pub mod matching;
pub mod objects;
pub mod rewrite;
mod symbols;
pub mod target;
mod x86_64;

use machine::Machine;

/// Every machine whose code can be cloned.
const MACHINES: [&dyn Machine; 1] = [&x86_64::X86_64];

fn machine_for(architecture: object::Architecture) -> Option<&'static dyn Machine> {
    let mut machines = MACHINES.into_iter();
    machines.find(|machine| machine.architecture() == architecture)
}

fn machine_for_elf(number: object::elf::Machine) -> Option<&'static dyn Machine> {
    let mut machines = MACHINES.into_iter();
    machines.find(|machine| machine.abi().elf_machine == number)
}
