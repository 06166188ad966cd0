//! Turns one look at every process into each context's usage.
//!
//! A sample of 100 B with a weight of 64 kB stands for 655 blocks. If it was touched, so were they. After a fork,
//! several processes have the same sample: it counts once, and is touched if any of them touched it.
//!
//! A touch in a block's first second says only that it was filled. New blocks that add to a context lie side by side,
//! and touch as many bytes as they have. Those that replace others fall into holes, and touch a page each.

use std::collections::BTreeMap;

use super::catalog::ContextId;
use super::ledger::PAGE;
use super::process::{Look, Sample};
use crate::hash::Map;
use crate::processes::memory::Memory;
use crate::profile::recording::{Totals, Usage};

const FILLING_NANOSECONDS: u64 = 1_000_000_000;

#[derive(Clone, Default)]
pub struct Interval {
    pub totals: Totals,
    /// Only of the contexts that hold something.
    pub usage: Map<ContextId, Usage>,
    /// For a context and another: the share of the first one's samples that `realloc` has made the second one's.
    pub growth: Map<(ContextId, ContextId), f64>,
}

#[derive(Default)]
struct Tally {
    usage: Usage,
    /// Small blocks that were made in this interval.
    new_bytes: f64,
    new_blocks: f64,
}

/// `times` are those of the previous look and of this one.
pub fn tally(looks: Vec<Look>, times: [u64; 2], previous: &Interval) -> Interval {
    let mut samples = BTreeMap::<_, Sample>::new();
    let mut samples_made = Map::<ContextId, u32>::default();
    let mut mappings = Vec::new();
    for look in looks {
        for sample in look.samples {
            let (resident, touched) = (sample.resident_bytes, sample.touched_bytes);
            let kept = samples
                .entry((sample.record.address, sample.record.born))
                .or_insert(sample);
            kept.resident_bytes = kept.resident_bytes.max(resident);
            kept.touched_bytes = kept.touched_bytes.max(touched);
        }
        for (context, count) in look.samples_made {
            let most = samples_made.entry(context).or_default();
            *most = count.max(*most);
        }
        mappings.push(look.mappings);
    }

    let mut interval = Interval {
        totals: totals(&Memory::of(&mappings), samples.values(), times),
        ..Interval::default()
    };
    let mut tallies = Map::<ContextId, Tally>::default();
    // One that was made during the look may not have been in the list of mappings.
    for sample in samples
        .values()
        .filter(|sample| sample.record.born < times[1])
    {
        tallies
            .entry(sample.context)
            .or_default()
            .add(sample, times[0]);
        for &earlier in sample
            .earlier_contexts
            .iter()
            .filter(|&&it| it != sample.context)
        {
            let share = interval
                .growth
                .entry((earlier, sample.context))
                .or_default();
            *share += 1.0 / f64::from(samples_made[&earlier].max(1));
        }
    }
    for (context, tally) in tallies {
        let held_before = previous
            .usage
            .get(&context)
            .map_or(0.0, |usage| usage.small_bytes);
        interval.usage.insert(context, tally.finish(held_before));
    }
    interval
}

fn totals<'a>(
    memory: &Memory,
    samples: impl Iterator<Item = &'a Sample>,
    [start, end]: [u64; 2],
) -> Totals {
    let mut cold_heap = memory.cold_heap.unwrap_or_default();
    // But for the recording, these would be in the cold heap.
    for sample in samples.filter(|sample| sample.record.has_hint && sample.record.size > PAGE) {
        cold_heap.resident_bytes += sample.resident_bytes;
        cold_heap.touched_bytes += sample.touched_bytes;
    }
    Totals {
        interval_seconds: (end - start) as f64 / 1e9,
        resident_bytes: memory.resident_bytes as f64,
        anonymous_bytes: memory.anonymous_bytes as f64,
        touched_bytes: memory.touched_bytes as f64,
        cold_heap_resident_bytes: cold_heap.resident_bytes as f64,
        cold_heap_touched_bytes: cold_heap.touched_bytes as f64,
    }
}

impl Tally {
    fn add(&mut self, sample: &Sample, start: u64) {
        let (record, usage) = (&sample.record, &mut self.usage);
        let blocks = record.weight as f64 / record.size as f64;
        let held = blocks
            * record.size.min(if record.size > PAGE {
                sample.resident_bytes
            } else {
                PAGE
            }) as f64;
        let touched = held.min(blocks * sample.touched_bytes as f64);
        let is_being_filled = touched > 0.0 && record.born + FILLING_NANOSECONDS > start;
        usage.hinted_bytes += if record.has_hint { held } else { 0.0 };
        usage.variance += held * held * (1.0 - 1.0 / blocks.max(1.0));
        usage.filled_bytes += if is_being_filled { touched } else { 0.0 };
        if record.size > PAGE {
            usage.large_bytes += held;
            usage.touched_bytes += if is_being_filled { 0.0 } else { touched };
            return;
        }
        usage.small_bytes += held;
        usage.small_blocks += blocks;
        if !is_being_filled {
            usage.samples += 1.0;
            usage.touched_samples += f64::from(touched > 0.0);
            usage.touched_blocks += if touched > 0.0 { blocks } else { 0.0 };
        } else if record.born > start {
            self.new_bytes += held;
            self.new_blocks += blocks;
        }
    }

    fn finish(mut self, held_before: f64) -> Usage {
        let added_bytes = (self.usage.small_bytes - held_before).clamp(0.0, self.new_bytes);
        let replacing_bytes = self.new_bytes - added_bytes;
        self.usage.filled_bytes = (self.usage.filled_bytes - replacing_bytes).max(0.0);
        self.usage.touched_blocks += self.new_blocks * replacing_bytes / self.new_bytes.max(1.0);
        self.usage
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::ledger::Record;

    const SECOND: u64 = 1_000_000_000;

    /// Of 100 B, with a weight of 65,500.
    fn sample(slot: u64, born: u64, is_touched: bool) -> Sample {
        Sample {
            record: Record {
                address: slot,
                born,
                weight: 65_500,
                size: 100,
                stack: 1,
                earlier_stacks: [0; 3],
                has_hint: false,
            },
            context: ContextId(0),
            earlier_contexts: Vec::new(),
            resident_bytes: PAGE,
            touched_bytes: PAGE * u64::from(is_touched),
        }
    }

    fn interval(processes: Vec<Vec<Sample>>, previous: &Interval) -> Interval {
        let look = |samples| Look {
            samples,
            ..Look::default()
        };
        tally(
            processes.into_iter().map(look).collect(),
            [9 * SECOND, 10 * SECOND],
            previous,
        )
    }

    #[test]
    fn a_sample_that_a_fork_has_copied_counts_once() {
        let processes = vec![vec![sample(0, 1, false)], vec![sample(0, 1, true)]];
        let usage = interval(processes, &Interval::default()).usage[&ContextId(0)];
        assert_eq!(
            (usage.held_bytes(), usage.touched_blocks),
            (65_500.0, 655.0)
        );
    }

    #[test]
    fn new_blocks_touch_their_bytes_unless_they_replace_others() {
        let one_new = || vec![vec![sample(0, 9 * SECOND + 1, true)]];
        let added = interval(one_new(), &Interval::default());
        let replaced = interval(one_new(), &added);
        let figures = |interval: &Interval| {
            let usage = interval.usage[&ContextId(0)];
            (usage.filled_bytes, usage.touched_blocks, usage.samples)
        };
        assert_eq!(figures(&added), (65_500.0, 0.0, 0.0));
        assert_eq!(figures(&replaced), (0.0, 655.0, 0.0));
    }
}
