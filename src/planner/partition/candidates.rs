//! The groups that [`super::greedy`] has yet to try, and what each is expected to cost.
//!
//! Groups that lack the same clones and guards are one candidate, so that many small ones can
//! together be worth a large function.

use super::groups::{Expense, GroupId, Groups};
use crate::plan::Plan;
use crate::plan::growth::GUARD_BYTES;
use crate::program::Program;

/// No candidate is expected to cost less, so that the free ones are ranked by their bytes.
const LEAST_PRICE: f64 = 32.0;

/// The exchange rates between the things that a budget bounds.
#[derive(Clone, Copy, Default)]
pub struct Prices {
    pub byte: f64,
    pub clone: f64,
    pub guard: f64,
}

impl Prices {
    pub fn of_plan(self, program: &Program, plan: &Plan) -> f64 {
        let growth = plan.growth(program);
        self.byte * growth.bytes() as f64
            + self.clone * plan.function_clones() as f64
            + self.guard * growth.guards as f64
    }

    fn of_expense(self, program: &Program, expense: Expense) -> f64 {
        match expense {
            Expense::Clone(id) => self.clone + self.byte * f64::from(program.functions[id].size),
            Expense::Guard(id) => {
                let one = self.guard + self.byte * GUARD_BYTES as f64;
                one * f64::from(program.calls[id].copies)
            }
        }
    }
}

pub struct Candidate {
    pub groups: Vec<GroupId>,
    pub bytes: u64,
    /// What the plan so far does not have yet, sorted.
    lacking: Vec<Expense>,
    /// What a trial showed it to cost beyond that: further versions of functions with clones.
    surcharge: f64,
    /// It was tried and put back, and is not merged with others again.
    was_tried: bool,
}

impl Candidate {
    pub fn new(groups: &Groups, group: GroupId, expenses: Vec<Expense>) -> Self {
        Self {
            groups: vec![group],
            bytes: groups.bytes[group],
            lacking: expenses,
            surcharge: 0.0,
            was_tried: false,
        }
    }

    pub fn expected_price(&self, program: &Program, prices: Prices) -> f64 {
        let lacking = self.lacking.iter();
        let price: f64 = lacking.map(|&e| prices.of_expense(program, e)).sum();
        LEAST_PRICE + price + self.surcharge
    }

    /// The sizes of the functions that it needs a first clone of.
    pub fn lacking_clones(&self, program: &Program) -> impl Iterator<Item = u64> {
        self.lacking.iter().filter_map(|&expense| match expense {
            Expense::Clone(function) => Some(program.functions[function].size.into()),
            Expense::Guard(_) => None,
        })
    }

    pub fn add_surcharge(&mut self, price: f64) {
        self.surcharge += price;
        self.was_tried = true;
    }

    /// Parts the heaviest groups, with about half of the bytes, from the others.
    pub fn split(mut self, groups: &Groups) -> [Self; 2] {
        self.groups.sort_unstable();
        let mut heavy = 1;
        let mut heavy_bytes = groups.bytes[self.groups[0]];
        while heavy < self.groups.len() / 2 && heavy_bytes < self.bytes / 2 {
            heavy_bytes = heavy_bytes.saturating_add(groups.bytes[self.groups[heavy]]);
            heavy += 1;
        }
        let halves = [&self.groups[..heavy], &self.groups[heavy..]];
        halves.map(|half| Self {
            groups: half.to_vec(),
            bytes: groups.bytes_of(half),
            lacking: self.lacking.clone(),
            surcharge: self.surcharge / 2.0,
            was_tried: true,
        })
    }
}

/// Strikes out what a plan already has, and merges the candidates that then lack the same.
pub fn update(candidates: &mut Vec<Candidate>, plan: &Plan) {
    for candidate in candidates.iter_mut() {
        candidate.lacking.retain(|&expense| match expense {
            Expense::Clone(function) => plan.versions[function] == 1,
            Expense::Guard(call) => plan.targets[call].is_empty(),
        });
    }
    candidates.sort_by(|a, b| (a.was_tried, &a.lacking).cmp(&(b.was_tried, &b.lacking)));
    candidates.dedup_by(|next, kept| {
        let is_alike = !next.was_tried && !kept.was_tried && next.lacking == kept.lacking;
        if is_alike {
            kept.groups.append(&mut next.groups);
            kept.bytes = kept.bytes.saturating_add(next.bytes);
        }
        is_alike
    });
}
