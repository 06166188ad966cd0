//! Asks about each function's hazards once, and remembers those that got in the way.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::disassembly::Code;
use super::sites::MachineFunctionId;
use crate::arena::{Arena, Id};
use crate::native::hazard::{Hazard, Hazards};

/// A function that a chain runs through, and why it cannot be changed as the chain would need.
#[derive(Clone, Debug, PartialEq)]
pub struct HazardMet {
    pub address: u64,
    /// Mangled.
    pub name: String,
    pub hazard: Hazard,
}

pub struct KnownHazards<'a> {
    code: &'a Code<'a>,
    of_address: &'a (dyn Fn(u64) -> Hazards + Sync),
    known: Arena<MachineFunctionId, Option<Hazards>>,
    met: BTreeSet<(MachineFunctionId, Hazard)>,
}

impl<'a> KnownHazards<'a> {
    pub fn new(code: &'a Code, of_address: &'a (dyn Fn(u64) -> Hazards + Sync)) -> Self {
        Self {
            code,
            of_address,
            known: Arena::filled(None, code.functions.len()),
            met: BTreeSet::new(),
        }
    }

    /// Asks about these on all cores. The first question about a function has its whole object parsed.
    pub fn prefetch(&mut self, functions: BTreeSet<MachineFunctionId>) {
        let ask = |function| (function, self.ask(function));
        let answers = Vec::from_iter(functions)
            .into_par_iter()
            .map(ask)
            .collect::<Vec<_>>();
        for (function, hazards) in answers {
            self.known[function] = Some(hazards);
        }
    }

    fn ask(&self, function: MachineFunctionId) -> Hazards {
        (self.of_address)(self.code.functions[function.index()].function.address)
    }

    pub fn allow_editing(&mut self, function: MachineFunctionId) -> bool {
        self.allow(function, |hazards| hazards.editing)
    }

    pub fn allow_cloning(&mut self, function: MachineFunctionId) -> bool {
        self.allow(function, |hazards| hazards.cloning.or(hazards.editing))
    }

    pub fn allow_guarding(&mut self, function: MachineFunctionId) -> bool {
        self.allow(function, |hazards| hazards.guarding)
    }

    fn allow(&mut self, function: MachineFunctionId, pick: fn(Hazards) -> Option<Hazard>) -> bool {
        let hazards = self.known[function].unwrap_or_else(|| self.ask(function));
        self.known[function] = Some(hazards);
        let Some(hazard) = pick(hazards) else {
            return true;
        };
        self.met.insert((function, hazard));
        false
    }

    /// Sorted by address.
    pub fn into_met(self) -> Vec<HazardMet> {
        let describe = |(id, hazard): (MachineFunctionId, Hazard)| {
            let function = &self.code.functions[id.index()].function;
            HazardMet {
                address: function.address,
                name: String::from_utf8_lossy(function.names[0]).into_owned(),
                hazard,
            }
        };
        self.met.iter().copied().map(describe).collect()
    }
}
