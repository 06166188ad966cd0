//! Counts a block once, however often its process dumped while it was alive.
//!
//! A dump has the blocks that were freed since the one before, and all that are alive. So a block is in every
//! dump from its birth to its death. For a stack whose blocks are never freed:
//!
//! ```text
//!           in the dump   of which the next has again   counted
//! dump 1      1000            1000                         0
//! dump 2      1500            1500                         0
//! at exit     1500                                      1500
//! ```
//!
//! A block's last sighting is kept, since that has all its accesses and its whole life. A dump has sums for a
//! stack, not its blocks, so [`carried_over`] must infer how many were alive.

use std::collections::BTreeMap;

use super::sighting::{Sighting, Stacks};
use crate::profile::StackId;

/// Each stack's blocks, from the dumps of one process in their order.
pub fn merge(dumps: Vec<Stacks>) -> Stacks {
    let mut gone = BTreeMap::<StackId, Sighting>::new();
    let mut note_gone = |stack, blocks: Sighting| {
        let sum = gone.entry(stack).or_default();
        *sum = sum.plus(blocks);
    };
    let mut dumps = dumps.into_iter().peekable();
    while let Some(dump) = dumps.next() {
        let next = dumps.peek().map_or(&[][..], Vec::as_slice);
        for (stack, earlier) in dump {
            let again = find(next, stack).map(|later| carried_over(earlier, later));
            note_gone(stack, earlier.minus(again.unwrap_or_default()));
        }
    }
    gone.into_iter().collect()
}

/// Whether one process can have written the two in this order. Both are sorted by stack.
pub fn may_follow(earlier: &[(StackId, Sighting)], later: &[(StackId, Sighting)]) -> bool {
    let end = |dump: &[(StackId, Sighting)]| dump.iter().map(|it| it.1.last.freed_at).max();
    let earlier_end = end(earlier);
    // Only forks repeat the blocks that were freed before a dump.
    let is_repeated = |(stack, then): &(StackId, Sighting)| {
        Some(then.last.freed_at) < earlier_end && find(later, *stack) == Some(*then)
    };
    earlier_end <= end(later) && !earlier.iter().any(is_repeated)
}

fn find(dump: &[(StackId, Sighting)], stack: StackId) -> Option<Sighting> {
    let place = dump.binary_search_by_key(&stack, |it| it.0);
    place.ok().map(|place| dump[place].1)
}

/// The part of `earlier` that was alive, and so is in `later` too.
///
/// Say the dumps are 2 s apart, and `later` has 500 blocks whose lifetimes sum to 200 s. A block that is in both has
/// lived for 2 s or more, so at most 100 are. None is if `later` shows no block that is old enough.
fn carried_over(earlier: Sighting, later: Sighting) -> Sighting {
    let (then, now) = (earlier.last, later.last);
    let gap = u64::from(now.freed_at.saturating_sub(then.freed_at));
    let most = earlier.blocks().min(later.blocks());
    let blocks = if now.allocated_at == then.allocated_at && later.blocks() == earlier.blocks() {
        most
    } else if now.allocated_at <= then.freed_at || u64::from(later.lifetimes.most) > gap {
        // Some were alive. Each that still is has lived through the gap, which bounds their number.
        most.min(later.counters.lifetime_ms.checked_div(gap).unwrap_or(most))
    } else {
        0
    };
    let mut carried = later.share(blocks);
    let lived_since = blocks.saturating_mul(gap);
    carried.counters.lifetime_ms = carried.counters.lifetime_ms.saturating_sub(lived_since);
    earlier.part_like(carried)
}
