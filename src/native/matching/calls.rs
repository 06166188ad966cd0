//! Turns paths of sites into the calls that a plan can redirect.
//!
//! A direct call or jump is redirected where it stands. A call through a pointer is redirected by a guard
//! in its callee, which tests the return address. A jump leaves that address as it found it, so an indirect
//! jump belongs to the nearest real call above it, and the jumps between the two are not the plan's concern:
//!
//! ```text
//! path    make ◄─ jmp *%rax ─ invoke ◄─ jmp ─ apply ◄─ call ─ main
//! calls   make ◄────────────── guarded ────────────────────── main
//! ```

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::known_hazards::KnownHazards;
use super::sites::{Callee, MachineFunctionId, Position, SiteId, Sites};
use crate::hash::Map;
use crate::native::target::Transfer;

/// The sites that are one call of the program.
#[derive(Default)]
pub struct CallSites {
    pub direct: BTreeSet<SiteId>,
    pub guarded: BTreeSet<SiteId>,
    /// Those at which a chain ends.
    pub fixed: BTreeSet<SiteId>,
    pub allocations: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallKey<'a> {
    pub caller: MachineFunctionId,
    pub positions: &'a [Position],
    pub callee: Option<MachineFunctionId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Entry {
    Direct(MachineFunctionId),
    Guarded(MachineFunctionId),
    Fixed,
}

/// A path as the program has it.
pub struct Route {
    /// The sites that are calls which a plan can redirect, innermost first.
    pub redirectable: Vec<SiteId>,
    /// The function that the last of those is in, or else the allocation.
    pub top: MachineFunctionId,
    /// The rest of the path.
    pub beyond: SmallVec<[SiteId; 2]>,
}

pub struct Calls<'a> {
    sites: &'a Sites,
    /// How many blocks were allocated through each.
    used: Map<(SiteId, Entry), u64>,
}

impl<'a> Calls<'a> {
    pub fn new(sites: &'a Sites) -> Self {
        Self {
            sites,
            used: Map::default(),
        }
    }

    /// Notes the calls of a path. `is_open` says that more calls lie above it, which are unknown.
    pub fn add(
        &mut self,
        path: &[SiteId],
        is_open: bool,
        allocations: u64,
        hazards: &mut KnownHazards,
    ) -> Route {
        let mut route = Route {
            redirectable: Vec::with_capacity(path.len()),
            top: self.sites[path[0]].function,
            beyond: SmallVec::new(),
        };
        let mut rest = &path[1..];
        while let Some(&first) = rest.first() {
            let is_indirect = self.sites[first].callee == Callee::Indirect;
            let is_call = |&site: &SiteId| self.sites[site].transfer == Transfer::Call;
            let jumps = match rest.iter().position(is_call) {
                _ if !is_indirect => 0,
                Some(jumps) => jumps,
                // The return address could be that of any guard.
                None if is_open => return route,
                None => break,
            };
            let site = &self.sites[rest[jumps]];
            if site.callee == Callee::Outside
                || !hazards.allow_editing(site.function)
                || is_indirect && !hazards.allow_guarding(route.top)
            {
                break;
            }
            let entry = if is_indirect {
                Entry::Guarded(route.top)
            } else {
                Entry::Direct(route.top)
            };
            let total = self.used.entry((rest[jumps], entry)).or_default();
            *total = total.saturating_add(allocations);
            route.redirectable.push(rest[jumps]);
            route.top = site.function;
            rest = &rest[jumps + 1..];
        }
        if let Some(&fixed) = rest.first() {
            self.used.entry((fixed, Entry::Fixed)).or_default();
        }
        route.beyond = rest.into();
        route
    }

    /// Sites that agree in caller, frames and callee are one call, since no chain could tell them apart.
    pub fn finish(self) -> BTreeMap<CallKey<'a>, CallSites> {
        let mut calls = BTreeMap::<_, CallSites>::new();
        for ((id, entry), allocations) in self.used {
            let site = &self.sites[id];
            let key = CallKey {
                caller: site.function,
                positions: &site.positions,
                callee: match entry {
                    Entry::Direct(callee) | Entry::Guarded(callee) => Some(callee),
                    Entry::Fixed => None,
                },
            };
            let call = calls.entry(key).or_default();
            call.allocations = call.allocations.saturating_add(allocations);
            match entry {
                Entry::Direct(_) => call.direct.insert(id),
                Entry::Guarded(_) => call.guarded.insert(id),
                Entry::Fixed => call.fixed.insert(id),
            };
        }
        calls
    }
}
