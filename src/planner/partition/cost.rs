//! What clones and guards cost, in each unit that a plan can be short of.

use std::ops::Add;

use crate::plan::Plan;
use crate::plan::growth::GUARD_BYTES;
use crate::program::{CallId, CallKind, FunctionId, Program};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Clones,
    /// Of machine code.
    Bytes,
    Guards,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub clones: u64,
    pub bytes: u64,
    pub guards: u64,
}

impl Cost {
    pub fn of_plan(program: &Program, plan: &Plan) -> Self {
        let growth = plan.growth(program);
        Self {
            clones: plan.function_clones(),
            bytes: growth.bytes(),
            guards: growth.guards,
        }
    }

    pub fn of_additions(program: &Program, additions: &[Addition]) -> Self {
        let costs = additions.iter().map(|addition| addition.cost(program));
        costs.fold(Self::default(), Add::add)
    }

    pub fn get(self, unit: Unit) -> u64 {
        match unit {
            Unit::Clones => self.clones,
            Unit::Bytes => self.bytes,
            Unit::Guards => self.guards,
        }
    }

    /// In each unit, the greater of the two.
    pub fn max(self, other: Self) -> Self {
        Self {
            clones: self.clones.max(other.clones),
            bytes: self.bytes.max(other.bytes),
            guards: self.guards.max(other.guards),
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            clones: self.clones + other.clones,
            bytes: self.bytes + other.bytes,
            guards: self.guards + other.guards,
        }
    }
}

/// Something that a plan adds to the program. Both kinds count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Addition {
    /// A function's nth clone.
    Clone(FunctionId, u32),
    /// The guards for a call, in the nth version of its caller that sends it to a clone.
    Guard(CallId, u32),
}

impl Addition {
    pub fn is_in(self, plan: &Plan) -> bool {
        match self {
            Self::Clone(function, nth) => nth < plan.versions[function],
            Self::Guard(call, nth) => nth <= redirections(plan, call),
        }
    }

    pub fn guarded_call(self) -> Option<CallId> {
        match self {
            Self::Clone(..) => None,
            Self::Guard(call, _) => Some(call),
        }
    }

    /// What `plan` has and `earlier` does not, sorted.
    pub fn between(program: &Program, earlier: &Plan, plan: &Plan) -> Vec<Self> {
        let mut additions = Vec::new();
        for (function, &versions) in plan.versions.iter() {
            let new = earlier.versions[function]..versions;
            additions.extend(new.map(|nth| Self::Clone(function, nth)));
        }
        for (call, _) in plan.targets.nonempty() {
            if program.calls[call].kind == CallKind::Guarded {
                let new = redirections(earlier, call) + 1..=redirections(plan, call);
                additions.extend(new.map(|nth| Self::Guard(call, nth)));
            }
        }
        additions
    }

    fn cost(self, program: &Program) -> Cost {
        match self {
            Self::Clone(function, _) => Cost {
                clones: 1,
                bytes: program.functions[function].size.into(),
                guards: 0,
            },
            Self::Guard(call, _) => {
                let twins = u64::from(program.calls[call].copies);
                Cost {
                    clones: 0,
                    bytes: twins * GUARD_BYTES,
                    guards: twins,
                }
            }
        }
    }
}

/// In how many versions of its caller a call goes to a clone.
fn redirections(plan: &Plan, call: CallId) -> u32 {
    let targets = plan.targets[call].iter();
    targets.filter(|&&target| target != 0).count() as u32
}
