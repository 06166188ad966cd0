//! Counts the cold bytes that a plan hints, so that two plans for a budget can be compared.
//!
//! The bytes of the selected leaves are not enough. A leaf that was not selected may be hinted by
//! luck, and a context with several chains counts only if all of them are hinted:
//!
//! ```text
//! context    bytes    its chains get     counted
//! 1          100      cold               100
//! 2          40       cold, notcold      0
//! ```

use crate::plan::Plan;
use crate::program::{AllocationId, ChainId, Chains, ContextId, End, Program};

pub struct ColdChains<'a> {
    program: &'a Program,
    chains: &'a Chains,
    /// Sorted.
    by_context: Vec<(ContextId, AllocationId, ChainId)>,
}

impl<'a> ColdChains<'a> {
    pub fn new(program: &'a Program, chains: &'a Chains) -> Self {
        let mut by_context = Vec::new();
        for (allocation, of_allocation) in chains.of_allocation.iter() {
            for id in of_allocation.ids() {
                let chain = chains.chains[id];
                if chain.alloc_type.is_cold() && !program.unhintable.contains_key(&chain.context) {
                    by_context.push((chain.context, allocation, id));
                }
            }
        }
        by_context.sort_unstable();
        Self {
            program,
            chains,
            by_context,
        }
    }

    pub fn bytes_hinted_by(&self, plan: &Plan) -> u64 {
        let mut bytes = 0u64;
        for of_context in self.by_context.chunk_by(|a, b| a.0 == b.0) {
            let mut chains = of_context.iter();
            if chains.all(|&(_, allocation, chain)| self.is_hinted(plan, allocation, chain)) {
                bytes = bytes.saturating_add(self.program.contexts[of_context[0].0].bytes);
            }
        }
        bytes
    }

    fn is_hinted(&self, plan: &Plan, allocation: AllocationId, chain: ChainId) -> bool {
        if plan.hints[allocation].is_empty() {
            return false;
        }
        // A call that always goes to the original makes the calls above it irrelevant.
        let is_redirected = |&call: &_| !plan.targets[call].is_empty();
        let deciding = self.chains.calls(chain).take_while(is_redirected).count();
        let is_open = self.chains.chains[chain].end == End::Open;
        let versions_running = if is_open && deciding == self.chains.hops[chain].len() {
            let top = match self.chains.calls(chain).next_back() {
                Some(call) => self.program.calls[call].caller,
                None => self.program.allocations[allocation].function,
            };
            plan.versions[top]
        } else {
            1
        };
        (0..versions_running).all(|start| {
            let calls = self.chains.calls(chain).take(deciding).rev();
            let arrival = calls.fold(start, |version, call| plan.target(call, version));
            plan.hint(allocation, arrival).is_cold()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::FOLD;
    use crate::planner::partition::{Budget, Planner};

    #[test]
    fn a_context_counts_only_if_all_its_chains_are_hinted() {
        let mut example =
            Example::new("main#1>f cold 100; main#2>f cold 40; main#3>f cold 1; main#3>f notcold");
        let planned = Planner::new(&example.program, &example.chains, FOLD).plan(Budget::default());
        let count = |example: &Example| {
            ColdChains::new(&example.program, &example.chains).bytes_hinted_by(&planned.plan)
        };
        assert_eq!(count(&example), 140);

        let chains = example.chains.chains.rows_mut();
        let shared = chains
            .iter_mut()
            .find(|chain| chain.context == ContextId(2));
        shared.unwrap().context = ContextId(1);
        assert_eq!(count(&example), 100);
    }
}
