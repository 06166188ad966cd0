//! Stops LLVM 22's back end from folding different versions of a function into one.
//!
//! It gives two versions one body when their non-zero targets and hints form the same sequence, wherever the zeros
//! are, so `(0, 0, 2)` runs as `(2, 0, 0)`. A tail-call record for a callee that the function never calls redirects
//! nothing, but its numbers join the sequence.

use super::decisions::Decisions;
use crate::hash::{Map, guid};

/// No program can define this name.
const NEVER_CALLED: &str = "coldcall: keeps versions apart";

/// Afterwards two versions have the same sequence only if they are equal, and so may rightly share a body.
pub fn keep_versions_apart(decisions: &mut Decisions, versions: usize) {
    let mut kinds = Map::default();
    let mut sequences = Map::default();
    let mut collide = false;
    let numbers = (0..versions).map(|version| {
        let all = Vec::from_iter(
            decisions
                .targets()
                .chain(&decisions.hints)
                .map(|row| row[version]),
        );
        // Targets are hashed as four bytes and hints as one. Taking them alike can only see more collisions.
        let sequence = Vec::from_iter(all.iter().copied().filter(|&number| number != 0));
        let next = kinds.len() as u64 + 1;
        let kind = *kinds.entry(all).or_insert(next);
        collide |= *sequences.entry(sequence).or_insert(kind) != kind;
        kind
    });
    let numbers = numbers.collect();
    if collide {
        decisions.tail_calls.push((guid(NEVER_CALLED), numbers));
    }
}
