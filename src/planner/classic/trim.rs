//! Cuts each chain where its type is settled (LLVM: `CallStackTrie::buildMIBNodes`, which clang runs
//! when it attaches a profile).
//!
//! Callers beyond that point decide nothing, and cloning them would be waste. An allocation's chains
//! form a trie with the allocation at its root. Each chain is cut at its first node with one type:
//!
//! ```text
//! main#1 ─► a ─┐
//! main#2 ─► a ─┼─► wrap     cold, cold          a ─┬─► wrap     cold
//! main#3 ─► b ─┘            notcold             b ─┘            notcold
//! ```
//!
//! Afterwards every chain belongs to exactly one trimmed context.
//!
//! LLVM also prunes most notcold contexts. We keep them all, because a context that the graph lacks
//! can end up in a cold clone.

use rayon::prelude::*;

use crate::arena::IdRange;
use crate::planner::tally::Tally;
use crate::profile::AllocType;
use crate::program::{AllocationId, ChainId, Chains, End, HopId, Program};

/// The chains that agree in their first `depth` calls and get one hint (LLVM: a MIB).
#[derive(Clone, Copy)]
pub struct Trimmed {
    pub allocation: AllocationId,
    pub chains: IdRange<ChainId>,
    pub depth: u32,
    /// Open for chains that were cut.
    pub end: End,
    /// `None` for cold chains that end too soon to be hinted, and so ask for nothing.
    pub hint: Option<AllocType>,
}

/// In the order of the chains.
pub fn trim(program: &Program, chains: &Chains, min_cold_percent: f64) -> Vec<Trimmed> {
    let trim_batch = |batch: IdRange<AllocationId>| {
        let mut trimmer = Trimmer {
            program,
            chains,
            min_cold_percent,
            pending: Vec::new(),
            trimmed: Vec::new(),
        };
        for allocation in batch.ids() {
            trimmer.trim_allocation(allocation);
        }
        trimmer.trimmed
    };
    let batches = chains.batches().map(trim_batch).collect::<Vec<_>>();
    batches.concat()
}

/// Chains are sorted, so those that share their first `depth` calls are a range.
#[derive(Clone, Copy)]
struct TrieNode {
    allocation: AllocationId,
    chains: IdRange<ChainId>,
    depth: u32,
}

struct Trimmer<'a> {
    program: &'a Program,
    chains: &'a Chains,
    min_cold_percent: f64,
    pending: Vec<TrieNode>,
    trimmed: Vec<Trimmed>,
}

impl Trimmer<'_> {
    fn trim_allocation(&mut self, allocation: AllocationId) {
        self.pending.push(TrieNode {
            allocation,
            chains: self.chains.of_allocation[allocation],
            depth: 0,
        });
        while let Some(node) = self.pending.pop() {
            self.visit(node);
        }
    }

    fn visit(&mut self, node: TrieNode) {
        // The chains that end at this node come first, and among them the open ones.
        let mut remaining = node.chains;
        let ends_here = |chain| self.next_call(node, chain).is_none();
        let is_open = |chain| self.chains.chains[chain].end == End::Open;
        let open = take_while(&mut remaining, |chain| ends_here(chain) && is_open(chain));
        let all = self.tally(node.chains);
        if let Some(hint) = all.settled_hint(self.tally(open), self.min_cold_percent) {
            self.emit(node, node.chains, End::Open, Some(hint));
            return;
        }

        let closed = take_while(&mut remaining, ends_here);
        self.emit(node, open, End::Open, None);
        let ends = closed.ids().map(|chain| self.chains.chains[chain].end);
        if let Some(end) = ends.max() {
            let hint = self.tally(closed).hint(self.min_cold_percent);
            self.emit(node, closed, end, Some(hint));
        }

        let first_child = self.pending.len();
        while !remaining.is_empty() {
            let call = self.next_call(node, remaining.start);
            let chains = take_while(&mut remaining, |chain| self.next_call(node, chain) == call);
            self.pending.push(TrieNode {
                allocation: node.allocation,
                chains,
                depth: node.depth + 1,
            });
        }
        // The stack pops the first child first.
        self.pending[first_child..].reverse();
    }

    fn next_call(&self, node: TrieNode, chain: ChainId) -> Option<HopId> {
        self.chains.hops[chain].get(node.depth as usize).copied()
    }

    fn tally(&self, chains: IdRange<ChainId>) -> Tally {
        // Bytes lie far apart in memory, so they are fetched only if they count.
        let weighs_bytes = Tally::weighs_bytes(self.min_cold_percent);
        let members = self.chains.chains.rows()[chains.indexes()].iter();
        Tally::of(members.map(|chain| match weighs_bytes {
            true => (chain.alloc_type, self.program.contexts[chain.context].bytes),
            false => (chain.alloc_type, 0),
        }))
    }

    fn emit(
        &mut self,
        node: TrieNode,
        chains: IdRange<ChainId>,
        end: End,
        hint: Option<AllocType>,
    ) {
        if !chains.is_empty() {
            self.trimmed.push(Trimmed {
                allocation: node.allocation,
                chains,
                depth: node.depth,
                end,
                hint,
            });
        }
    }
}

/// Splits off the first chains of a range.
fn take_while(range: &mut IdRange<ChainId>, belongs: impl Fn(ChainId) -> bool) -> IdRange<ChainId> {
    let start = range.start;
    let end = range.ids().find(|&chain| !belongs(chain));
    let end = end.unwrap_or(range.end);
    range.start = end;
    IdRange { start, end }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::profile::AllocType::{Cold, Notcold};

    #[test]
    fn chains_are_cut_at_the_first_call_with_one_type() {
        let example = Example::new("main#1>a>wrap cold; main#2>a>wrap cold; main#3>b>wrap notcold");
        let mut found = Vec::new();
        for context in trim(&example.program, &example.chains, 100.0) {
            let hops = &example.chains.hops[context.chains.start][..context.depth as usize];
            let calls: Vec<_> = hops.iter().map(|&hop| example.hop_name(hop)).collect();
            found.push((calls.join("<"), context.chains.len(), context.hint));
        }
        assert_eq!(
            found,
            [("a".into(), 2, Some(Cold)), ("b".into(), 1, Some(Notcold))]
        );
    }
}
