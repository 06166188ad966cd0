//! The machine code that a plan adds to a linked target: its clones, and its guards.

use super::Plan;
use crate::arena::Arena;
use crate::program::{CallKind, FunctionId, Program};

/// One test of the return address, as `native/x86_64/stubs.rs` writes it.
pub const GUARD_BYTES: u64 = 22;
/// The rest of the stub that holds a function's guards, with the most padding that can follow it.
pub const STUB_BYTES: u64 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Growth {
    pub clone_bytes: u64,
    pub guards: u64,
    /// Their stubs included.
    pub guard_bytes: u64,
}

impl Growth {
    /// What `max_growth` bounds.
    pub fn bytes(self) -> u64 {
        self.clone_bytes + self.guard_bytes
    }
}

impl Plan {
    /// The bytes are those of machine code only if the program's origin is a linked target.
    pub fn growth(&self, program: &Program) -> Growth {
        let mut growth = Growth {
            clone_bytes: self.cloned_size(program),
            ..Growth::default()
        };
        for &guards in self.guards(program).rows() {
            if guards > 0 {
                growth.guards += guards;
                growth.guard_bytes += STUB_BYTES + guards * GUARD_BYTES;
            }
        }
        growth
    }

    /// How many guards each function has at its entry.
    ///
    /// A guard tests for one return address. So a guarded call needs one for each of its twins, in
    /// each version of its caller in which it goes to a clone.
    pub fn guards(&self, program: &Program) -> Arena<FunctionId, u64> {
        let mut guards = Arena::filled(0, program.functions.len());
        for (id, targets) in self.targets.nonempty() {
            let call = program.calls[id];
            if let (CallKind::Guarded, Some(callee)) = (call.kind, call.callee) {
                let redirected = targets.iter().filter(|&&target| target != 0).count();
                guards[callee] += redirected as u64 * u64::from(call.copies);
            }
        }
        guards
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arena::Lists;
    use crate::program::testing::Source;

    #[test]
    fn a_guard_is_counted_for_each_twin_in_each_redirecting_version() {
        let mut program = Source::spelt("main>f>make cold").compile().0;
        for function in program.functions.rows_mut() {
            function.size = 100;
        }
        let mut targets = Lists::default();
        for call in program.calls.rows_mut() {
            if &*program.functions[call.caller].name == "f" {
                call.kind = CallKind::Guarded;
                call.copies = 3;
                targets.push([0, 1, 1]);
            } else {
                targets.push([2]);
            }
        }
        let functions = program.functions.rows().iter();
        let versions = functions.map(|function| match &*function.name {
            "f" => 3,
            "make" => 2,
            _ => 1,
        });
        let plan = Plan {
            versions: versions.collect(),
            targets,
            hints: Lists::default(),
        };
        let expected = Growth {
            clone_bytes: 300,
            guards: 6,
            guard_bytes: 32 + 6 * 22,
        };
        assert_eq!(plan.growth(&program), expected);
        assert_eq!(expected.bytes(), 464);
    }
}
