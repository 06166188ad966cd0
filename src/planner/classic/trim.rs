//! Cuts each chain where its type is settled, as clang does, but prunes no notcold one.

use rayon::prelude::*;

use crate::arena::{Id, IdRange};
use crate::planner::tally::Tally;
use crate::program::{AllocationId, ChainId, Chains, End, Program};

/// The chains that agree in their first `depth` calls and get one hint.
#[derive(Clone, Copy)]
pub struct Trimmed {
    pub allocation: AllocationId,
    pub chains: IdRange<ChainId>,
    pub depth: u32,
    /// Open for chains that were cut.
    pub end: End,
    /// `None` for cold chains that end too soon to be hinted, and so ask for nothing.
    pub cold: Option<bool>,
}

/// In the order of the chains.
pub fn trim(program: &Program, chains: &Chains, min_cold_percent: f64) -> Vec<Trimmed> {
    let batches = chains
        .batches()
        .map(|batch| trim_batch(program, chains, batch, min_cold_percent));
    batches.collect::<Vec<_>>().concat()
}

fn trim_batch(
    program: &Program,
    chains: &Chains,
    batch: IdRange<AllocationId>,
    min_cold_percent: f64,
) -> Vec<Trimmed> {
    let tally = |group: IdRange<ChainId>| {
        let members = chains.chains.rows()[group.indexes()].iter();
        // Bytes lie far apart, so they are fetched only if they count.
        let bytes = |context| {
            if Tally::weighs_bytes(min_cold_percent) {
                program.contexts[context].bytes
            } else {
                0
            }
        };
        Tally::of(members.map(|chain| (chain.cold, bytes(chain.context))))
    };
    let (mut trimmed, mut pending) = (Vec::new(), Vec::new());
    for allocation in batch.ids() {
        let all = chains.of_allocation[allocation];
        pending.extend((!all.is_empty()).then_some((all, 0)));
        while let Some((group, depth)) = pending.pop() {
            let mut emit = |chains: IdRange<ChainId>, end, cold| {
                trimmed.extend((!chains.is_empty()).then_some(Trimmed {
                    allocation,
                    chains,
                    depth,
                    end,
                    cold,
                }));
            };
            let next = |chain: ChainId| chains.hops[chain].get(depth as usize);
            let mut rest = group;
            let open = take_while(&mut rest, |chain| {
                next(chain).is_none() && chains.chains[chain].end == End::Open
            });
            if let Some(cold) = tally(group).verdict(tally(open), min_cold_percent) {
                emit(group, End::Open, Some(cold));
                continue;
            }
            emit(open, End::Open, None);
            let stopped = take_while(&mut rest, |chain| next(chain).is_none());
            let end = stopped
                .ids()
                .map(|chain| chains.chains[chain].end)
                .max()
                .unwrap_or_default();
            emit(stopped, end, Some(tally(stopped).is_cold(min_cold_percent)));
            let first_child = pending.len();
            while !rest.is_empty() {
                let call = next(ChainId::new(rest.start.index()));
                pending.push((
                    take_while(&mut rest, |chain| next(chain) == call),
                    depth + 1,
                ));
            }
            pending[first_child..].reverse();
        }
    }
    trimmed
}

fn take_while(group: &mut IdRange<ChainId>, belongs: impl Fn(ChainId) -> bool) -> IdRange<ChainId> {
    let end = group
        .ids()
        .find(|&chain| !belongs(chain))
        .unwrap_or(group.end);
    IdRange {
        start: std::mem::replace(&mut group.start, end),
        end,
    }
}
