//! Which contexts of a recording are cold. There is no threshold.
//!
//! One touch keeps a whole page in use. If `t` touches fall at random on a heap of `H` bytes, about
//! `H (1 − exp(−4096 t / H))` bytes are touched. So the contexts are sorted by their touches per byte, and split
//! where the two heaps together touch the fewest pages:
//!
//! ```text
//!            held     blocks   touched   split after it: cold heap + other heap
//! (none)                                   0 + 160 MB
//! notes      100 MB   1 M      none        1 +  60 MB      the best
//! aliases     20 MB   500 k    4%         61 +  40 MB
//! keys        40 MB   1 M      all       160 +   0 MB
//! ```
//!
//! One wrong context spoils the pages of all the others, so the split takes an upper bound: `k` touched samples
//! count as `k + 2√k + ½`. That is why the notes above are charged 1 MB. Large untouched contexts share
//! that ½: see [`doubt_in_untouched`].

use super::recording::{PAGE_BYTES, Recording, Usage};
use super::{AllocType, SampleId, Types};
use crate::arena::Arena;

/// A large block spoils no other's pages. It is cold only if hardly any of its own are used.
const MOST_TOUCHED_SHARE_OF_LARGE: f64 = 0.05;
/// With a touch for each page, most of a context's pages would be in use wherever they lay.
const MOST_TOUCHES_PER_PAGE: f64 = 1.0;
/// The touched samples that a context is assumed to hide.
const DOUBT: f64 = 0.5;
/// With fewer, even a busy context may show no touch.
const MANY_SAMPLES: f64 = 32.0;

/// The bytes of pages that are touched, if these blocks have a heap to themselves.
pub fn touched_bytes(usage: &Usage) -> f64 {
    let share = 1.0 - (-touches_per_page(usage)).exp();
    (usage.small_bytes * share + usage.touched_bytes + usage.filled_bytes).min(usage.held_bytes())
}

fn touches_per_page(usage: &Usage) -> f64 {
    PAGE_BYTES * usage.touched_blocks / usage.small_bytes.max(1.0)
}

/// With as many touches as the samples leave plausible.
pub fn at_worst(usage: &Usage) -> Usage {
    with_unseen_touches(usage, 2.0 * usage.touched_samples.sqrt() + DOUBT)
}

fn with_unseen_touches(usage: &Usage, unseen_samples: f64) -> Usage {
    let unseen_blocks = usage.small_blocks * unseen_samples / usage.samples.max(0.5);
    Usage {
        touched_blocks: usage.touched_blocks + unseen_blocks,
        ..*usage
    }
}

fn is_large_and_untouched(usage: &Usage) -> bool {
    usage.samples >= MANY_SAMPLES && usage.touched_blocks == 0.0
}

/// The touched samples to assume in each large context that shows none.
///
/// By Robbins' estimate, those contexts together hide as many as there are contexts that show exactly one. So six
/// untouched contexts are charged ½ / 6 each if no other came close, and the whole ½ each if three did.
fn doubt_in_untouched(all: &[Usage]) -> f64 {
    let shows_one = |usage: &&Usage| {
        usage.samples >= MANY_SAMPLES && usage.touched_samples > 0.0 && usage.touched_samples < 2.0
    };
    let close_calls = all.iter().filter(shows_one).count() as f64;
    let untouched = all.iter().filter(|it| is_large_and_untouched(it)).count() as f64;
    ((close_calls + DOUBT) / untouched.max(1.0)).min(DOUBT)
}

fn may_be_cold(usage: &Usage) -> bool {
    let held = usage.held_bytes();
    let are_small_blocks_quiet = touches_per_page(usage) <= MOST_TOUCHES_PER_PAGE
        || usage.small_bytes <= MOST_TOUCHED_SHARE_OF_LARGE * held;
    let is_mostly_old = usage.filled_bytes < held / 2.0;
    is_mostly_old
        && are_small_blocks_quiet
        && usage.touched_bytes <= MOST_TOUCHED_SHARE_OF_LARGE * held
}

/// Each context with the unseen touches that the split charges it.
fn with_doubt(recording: &Recording) -> Arena<SampleId, Usage> {
    let all = recording.usage.rows();
    let doubt = doubt_in_untouched(all);
    let bound = |usage| match is_large_and_untouched(usage) {
        true => with_unseen_touches(usage, doubt),
        false => at_worst(usage),
    };
    all.iter().map(bound).collect()
}

/// How often each context is touched in an interval, for each page that it holds, as the split sees it.
pub fn touch_rates(recording: &Recording) -> Arena<SampleId, f64> {
    let rate = |usage: &Usage| {
        let touches = PAGE_BYTES * usage.touched_blocks + usage.touched_bytes + usage.filled_bytes;
        touches / usage.held_bytes().max(1.0)
    };
    with_doubt(recording).rows().iter().map(rate).collect()
}

pub fn types(recording: &Recording) -> Types {
    let mut types = Types::filled(AllocType::Notcold, recording.usage.len());
    for id in cold_side(recording) {
        types[id] = AllocType::Cold;
    }
    follow_growth(recording, &mut types);
    types
}

/// The contexts before the split.
pub fn cold_side(recording: &Recording) -> Vec<SampleId> {
    let worst = with_doubt(recording);
    let rate = |id: &SampleId| worst[*id].touched_blocks / worst[*id].held_bytes();
    let (mut candidates, others): (Vec<_>, Vec<_>) =
        worst.ids().partition(|&id| may_be_cold(&worst[id]));
    candidates.sort_by(|one, other| rate(one).total_cmp(&rate(other)));

    // `rest[k]` is the other heap if the first `k` candidates are cold.
    let mut rest = vec![others.iter().map(|&id| worst[id]).sum::<Usage>()];
    for &id in candidates.iter().rev() {
        rest.push([rest[rest.len() - 1], worst[id]].into_iter().sum());
    }
    rest.reverse();
    let mut cold = Usage::default();
    let (mut best_count, mut least_touched) = (0, touched_bytes(&rest[0]));
    for (count, &id) in (1..).zip(&candidates) {
        cold += worst[id];
        let touched = touched_bytes(&cold) + touched_bytes(&rest[count]);
        // In a tie more is cold, and can be spilled.
        if touched <= least_touched + 1.0 {
            (best_count, least_touched) = (count, touched);
        }
    }
    candidates.truncate(best_count);
    candidates
}

/// A context that holds next to nothing itself is cold if most of its blocks grow into cold ones.
///
/// Otherwise each of them would start in the other heap, and leave a hole there.
fn follow_growth(recording: &Recording, types: &mut Types) {
    let mut cold_shares = Arena::<SampleId, f64>::filled(0.0, types.len());
    for growth in &recording.growth {
        if types[growth.to].is_cold() {
            cold_shares[growth.from] += growth.share;
        }
    }
    for (id, &share) in cold_shares.iter() {
        let usage = &recording.usage[id];
        if share > 0.5
            && usage.touched_samples < 1.0
            && usage.touched_bytes <= MOST_TOUCHED_SHARE_OF_LARGE * usage.held_bytes()
        {
            types[id] = AllocType::Cold;
        }
    }
}

/// Whether another run could give a context another type: its samples fit both an idle and a busy one.
pub fn is_borderline(usage: &Usage) -> bool {
    may_be_cold(usage) && touches_per_page(&at_worst(usage)) > MOST_TOUCHES_PER_PAGE / 10.0
        || usage.held_bytes() == 0.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::recording::Growth;

    /// Sampled every 64 kB.
    fn small(megabytes: f64, blocks: f64, touched_share: f64) -> Usage {
        let samples = megabytes * 1e6 / 65536.0;
        Usage {
            small_bytes: megabytes * 1e6,
            small_blocks: blocks,
            touched_blocks: blocks * touched_share,
            samples,
            touched_samples: samples * touched_share,
            ..Usage::default()
        }
    }

    fn large(megabytes: f64, touched_share: f64) -> Usage {
        Usage {
            large_bytes: megabytes * 1e6,
            touched_bytes: megabytes * 1e6 * touched_share,
            ..Usage::default()
        }
    }

    fn cold_of(usage: &[Usage], growth: &[Growth]) -> Vec<u32> {
        let recording = Recording {
            usage: usage.to_vec().into(),
            growth: growth.to_vec(),
            ..Recording::default()
        };
        let types = types(&recording);
        Vec::from_iter(
            types
                .iter()
                .filter(|(_, kind)| kind.is_cold())
                .map(|(id, _)| id.0),
        )
    }

    #[test]
    fn the_split_leaves_the_fewest_pages_touched() {
        let [notes, aliases, keys] = [
            small(100.0, 1e6, 0.0),
            small(20.0, 5e5, 0.04),
            small(40.0, 1e6, 1.0),
        ];
        assert_eq!((touched_bytes(&at_worst(&notes)) / 1e6).round(), 1.0);
        for (case, usage, cold) in [
            ("the example", vec![notes, aliases, keys], vec![0]),
            ("all idle", vec![notes, notes], vec![0, 1]),
            ("all busy", vec![aliases, keys], vec![]),
            (
                "one sample says too little",
                vec![notes, small(0.06, 2000.0, 0.0), keys],
                vec![0],
            ),
            (
                "large blocks",
                vec![large(30.0, 0.0), large(30.0, 0.5), keys],
                vec![0],
            ),
            ("nothing held", vec![notes, Usage::default()], vec![0]),
        ] {
            assert_eq!(cold_of(&usage, &[]), cold, "{case}");
        }
    }

    #[test]
    fn tiny_untouched_blocks_are_cold_unless_their_like_were_nearly_missed() {
        let [tiny, keys] = [small(7.0, 450e3, 0.0), small(40.0, 1e6, 1.0)];
        let touched_once = small(7.0, 450e3, 0.01);
        let mut usage = vec![small(100.0, 1e6, 0.0), tiny, tiny, tiny, keys];
        assert_eq!(cold_of(&usage, &[]), [0, 1, 2, 3]);
        usage.extend([touched_once; 2]);
        assert_eq!(cold_of(&usage, &[]), [0]);
    }

    #[test]
    fn a_context_on_the_way_to_a_cold_one_is_cold() {
        let usage = [
            small(100.0, 1e6, 0.0),
            small(40.0, 1e6, 1.0),
            Usage::default(),
        ];
        for (to, share, cold) in [(0, 0.9, vec![0, 2]), (0, 0.1, vec![0]), (1, 0.9, vec![0])] {
            let growth = Growth {
                from: SampleId(2),
                to: SampleId(to),
                share,
            };
            assert_eq!(cold_of(&usage, &[growth]), cold, "{share} to {to}");
        }
    }
}
