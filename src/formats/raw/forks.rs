//! Counts a block once, however many forks inherited it.
//!
//! A child starts with its parent's blocks, and its dump has them beside its own. It never touches
//! most of them, so they look idle there. A stack's blocks are inherited if the dumps agree on when they were
//! allocated, and they are then as busy as in the process that used them most:
//!
//! ```text
//!            blocks   last allocated at   accesses
//! parent      2000          412 ms         400,000
//! child 1     2000          412 ms           2,000
//! child 2     2000          412 ms           2,000
//! counted     2000                         400,000
//! ```
//!
//! Workers that each make their own blocks through one stack do so at other times or on other CPUs, and add up.

use super::sighting::{Sighting, Stacks};
use crate::profile::StackId;

/// One stack in each process that has it, with equal [`identity`]s together and the fewest blocks first.
type InProcesses = [(StackId, Sighting)];

/// Each stack's blocks, from the processes of one family.
pub fn merge(processes: Vec<Stacks>) -> Stacks {
    let family_size = processes.len();
    let mut all = processes.concat();
    all.sort_by_key(|(stack, sighting)| (*stack, identity(sighting), sighting.last.freed_at));
    let stacks = || all.chunk_by(|a, b| a.0 == b.0);

    // Every process inherited these, so the first fork came after the youngest of them.
    let inherited = stacks().filter(|seen| agree_in_all(seen, family_size, identity));
    let forked_after = inherited.map(|seen| seen[0].1.last.allocated_at).max();

    let merge_stack = |seen: &InProcesses| {
        let distinct = without_repeats(seen);
        let predates_forks = agree_in_all(seen, family_size, |it| it.stack_number);
        let merged = match predates_forks {
            true => count_common_blocks_once(&distinct, forked_after),
            false => distinct
                .into_iter()
                .fold(Sighting::default(), Sighting::plus),
        };
        (seen[0].0, merged)
    };
    stacks().map(merge_stack).collect()
}

/// Whether every process has the stack, and with the same `key`.
fn agree_in_all<Key: PartialEq>(
    seen: &InProcesses,
    family_size: usize,
    key: impl Fn(&Sighting) -> Key,
) -> bool {
    seen.len() == family_size && seen.iter().all(|it| key(&it.1) == key(&seen[0].1))
}

/// Of sightings of the same blocks, only the busiest.
fn without_repeats(seen: &InProcesses) -> Vec<Sighting> {
    let alike = seen.chunk_by(|a, b| identity(&a.1) == identity(&b.1));
    let busiest = |alike: &InProcesses| alike.iter().map(|it| it.1).reduce(Sighting::busiest);
    alike.filter_map(busiest).collect()
}

/// The same in two dumps of the same blocks, unless one process has freed them in another order.
fn identity(sighting: &Sighting) -> (u64, u64, u32, u32) {
    let Sighting { counters, last, .. } = sighting;
    (
        counters.allocations,
        counters.bytes,
        last.allocated_at,
        last.allocated_on_cpu,
    )
}

/// For a stack that some processes went on to use after the fork. The first sighting has the fewest blocks, and
/// is taken for what all inherited:
///
/// ```text
///            blocks   inherited   its own
/// parent      2000      2000          0
/// child 1     2300      2000        300
/// child 2     2500      2000        500
/// counted     2800
/// ```
///
/// If that one's blocks are younger than the fork and of another time than a sighting's, the two add up.
fn count_common_blocks_once(sightings: &[Sighting], forked_after: Option<u32>) -> Sighting {
    let (&first, others) = sightings.split_first().expect("some process has the stack");
    let is_from_before = Some(first.last.allocated_at) <= forked_after;
    let mut common = first;
    let mut rest = Sighting::default();
    for &other in others {
        if is_from_before || allocated_together(&first, &other) {
            let inherited = other.part_like(first);
            common = common.busiest(inherited);
            rest = rest.plus(other.minus(inherited));
        } else {
            rest = rest.plus(other);
        }
    }
    common.plus(rest)
}

fn allocated_together(a: &Sighting, b: &Sighting) -> bool {
    // A dump, or a loop that frees, takes time, and so makes the first block seem younger.
    const BLOCKS_IN_A_MILLISECOND: u64 = 500;
    let starts_before = |a: &Sighting, b: &Sighting| {
        let slack = 1 + a.blocks() / BLOCKS_IN_A_MILLISECOND;
        u64::from(a.first_allocated_by()) <= u64::from(b.last.allocated_at) + slack
    };
    starts_before(a, b) && starts_before(b, a)
}
