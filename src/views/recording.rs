//! What a recording says of the whole process: what is held and touched, and what a plan would change.
//!
//! The prediction starts from what the kernel counted. The model of [`split`] says how much of that the sampled
//! blocks explain, and what they would touch in two heaps. The rest, such as code and stacks, stays:
//!
//! ```text
//! measured   blocks in one heap   the rest   blocks in two heaps   predicted
//! 255 MB     250 MB               5 MB       86 + 1 MB             92 MB
//! ```

use std::fmt;

use serde::{Deserialize, Serialize};

use super::heap::HeapViews;
use super::text::size;
use crate::arena::Arena;
use crate::error::text::printable;
use crate::profile::recording::{Recording, Run, Usage};
use crate::profile::{SampleId, split};
use crate::program::Origin;
use crate::replay::Outcome;
use crate::replay::ledger::EntryId;

/// A gain is small if more than this share would still be touched.
const SMALL_GAIN: f64 = 0.8;
const MOST_CONTEXTS_SHOWN: usize = 10;

/// Bytes are those of the median window after loading. Each error is two standard deviations.
#[derive(Serialize, Deserialize)]
pub struct Recorded {
    pub held_bytes: u64,
    pub held_error_bytes: u64,
    pub resident_bytes: u64,
    pub anonymous_bytes: u64,
    /// As the kernel counted them, in one interval.
    pub touched_bytes: u64,
    pub interval_seconds: f64,
    pub predicted_touched_bytes: u64,
    pub predicted_error_bytes: u64,
    /// In the cold heap, and untouched.
    pub spillable_bytes: u64,
    /// The most `touches_per_page` of a context that the split makes cold.
    pub split_touches_per_page: Option<f64>,
    /// `None` unless the gain is small.
    pub small_gain_reason: Option<String>,
    /// `None` unless the recorded program had one.
    pub cold_heap: Option<ColdHeap>,
    pub runs: Vec<Run>,
}

#[derive(Serialize, Deserialize)]
pub struct ColdHeap {
    pub resident_bytes: u64,
    pub touched_bytes: u64,
    /// Those that touch it most.
    pub contexts: Vec<Toucher>,
}

#[derive(Serialize, Deserialize)]
pub struct Toucher {
    /// As in the list of contexts.
    pub id: u32,
    /// The innermost few of its stack.
    pub functions: Vec<String>,
    pub held_bytes: u64,
    /// What it would touch in a heap to itself.
    pub touched_bytes: u64,
}

impl ColdHeap {
    pub fn touched_percent(&self) -> f64 {
        100.0 * self.touched_bytes as f64 / self.resident_bytes.max(1) as f64
    }
}

impl HeapViews {
    pub(super) fn recorded(&self) -> Option<Recorded> {
        let recording = self.recording()?;
        let totals = recording.totals();
        let all = recording.usage_of(|_| true);
        let is_hinted = self.hinted_after_link(recording);
        let cold = recording.usage_of(|id| is_hinted[id]);
        let other = recording.usage_of(|id| !is_hinted[id]);

        let rest = (totals.touched_bytes - touched_as_recorded(recording)).max(0.0);
        let in_two_heaps =
            |cold: &Usage| rest + split::touched_bytes(cold) + split::touched_bytes(&other);
        let mut predicted = in_two_heaps(&cold);
        if totals.cold_heap_resident_bytes == 0.0 {
            // The model overstates where neighbours are used together, and to part blocks spoils none of that.
            predicted = predicted.min(totals.touched_bytes);
        }
        let cold_at_worst = recording.usage.iter().filter(|&(id, _)| is_hinted[id]);
        let cold_at_worst: Usage = cold_at_worst.map(|(_, usage)| split::at_worst(usage)).sum();
        let unseen_touches = in_two_heaps(&cold_at_worst) - in_two_heaps(&cold);

        let cold_side = split::cold_side(recording).into_iter();
        let cold_rates = cold_side.filter_map(|id| self.touch_rate(id));

        let mut recorded = Recorded {
            held_bytes: all.held_bytes() as u64,
            held_error_bytes: (2.0 * all.variance.sqrt()) as u64,
            resident_bytes: totals.resident_bytes as u64,
            anonymous_bytes: totals.anonymous_bytes as u64,
            touched_bytes: totals.touched_bytes as u64,
            interval_seconds: totals.interval_seconds,
            predicted_touched_bytes: predicted as u64,
            predicted_error_bytes: unseen_touches.hypot(2.0 * other.variance.sqrt()) as u64,
            spillable_bytes: (cold.held_bytes() - split::touched_bytes(&cold)) as u64,
            split_touches_per_page: cold_rates.reduce(f64::max),
            small_gain_reason: None,
            cold_heap: (totals.cold_heap_resident_bytes > 0.0).then(|| ColdHeap {
                resident_bytes: totals.cold_heap_resident_bytes as u64,
                touched_bytes: totals.cold_heap_touched_bytes as u64,
                contexts: self.cold_heap_touchers(recording),
            }),
            runs: recording.runs.clone(),
        };
        let types = &self.analysis.classification.types;
        let missed = recording.usage_of(|id| types[id].is_cold() && !is_hinted[id]);
        recorded.small_gain_reason =
            small_gain_reason(&recorded, &all, &cold, &missed).map(String::from);
        Some(recorded)
    }

    /// Without a target the ledger cannot follow calls through pointers, and lacks the debug info that a link has.
    fn hinted_after_link(&self, recording: &Recording) -> Arena<SampleId, bool> {
        let has_target = self.analysis.program.origin == Origin::Target;
        let is_hinted = |outcome: Outcome| match outcome {
            Outcome::IndirectCall
            | Outcome::UnknownCall
            | Outcome::ColdOriginal
            | Outcome::NoDebugInfo => !has_target,
            _ => outcome.gets_cold_hint() || outcome == Outcome::WronglyCold,
        };
        let mut hinted = Arena::filled(false, recording.usage.len());
        for entry in self.ledger().entries.rows() {
            if let Some(sample) = entry.sample {
                hinted[sample] |= is_hinted(entry.outcome);
            }
        }
        hinted
    }

    fn cold_heap_touchers(&self, recording: &Recording) -> Vec<Toucher> {
        let mut touching: Vec<(EntryId, Usage)> = Vec::new();
        for (id, entry) in self.ledger().entries.iter() {
            let usage = entry.sample.map(|sample| recording.usage[sample]);
            touching.extend(usage.filter(was_hinted).map(|usage| (id, usage)));
        }
        touching.retain(|(_, usage)| split::touched_bytes(usage) >= 1.0);
        touching.sort_by_key(|(_, usage)| std::cmp::Reverse(split::touched_bytes(usage) as u64));
        let toucher = |&(id, usage): &(EntryId, Usage)| Toucher {
            id: id.0,
            functions: self.innermost_functions(id),
            held_bytes: usage.held_bytes() as u64,
            touched_bytes: split::touched_bytes(&usage) as u64,
        };
        touching
            .iter()
            .take(MOST_CONTEXTS_SHOWN)
            .map(toucher)
            .collect()
    }
}

fn was_hinted(usage: &Usage) -> bool {
    usage.hinted_bytes > usage.held_bytes() / 2.0
}

fn touched_as_recorded(recording: &Recording) -> f64 {
    let heap = |is_cold: bool| recording.usage_of(|id| was_hinted(&recording.usage[id]) == is_cold);
    split::touched_bytes(&heap(true)) + split::touched_bytes(&heap(false))
}

/// `hinted` and `missed` are the cold contexts.
fn small_gain_reason(
    recorded: &Recorded,
    all: &Usage,
    hinted: &Usage,
    missed: &Usage,
) -> Option<&'static str> {
    let [held, anonymous, touched] = [
        recorded.held_bytes,
        recorded.anonymous_bytes,
        recorded.touched_bytes,
    ]
    .map(|it| it as f64);
    let spillable = recorded.spillable_bytes as f64;
    if (recorded.predicted_touched_bytes as f64) < SMALL_GAIN * touched {
        return None;
    }
    Some(if recorded.cold_heap.is_some() {
        "the recorded program has a cold heap already"
    } else if held < anonymous / 2.0 {
        "most of the memory is not in blocks that the sampler saw"
    } else if all.filled_bytes > held / 2.0 {
        "most blocks are new: the run was too short, or they do not live long"
    } else if spillable > held / 2.0 {
        "the idle blocks have pages to themselves already; spilling can still take them out of memory"
    } else if split::touched_bytes(hinted) > held / 2.0 {
        "busy blocks would be in the cold heap too, as an override or min_cold_percent asks"
    } else if hinted.held_bytes() + missed.held_bytes() > held / 2.0 {
        "most of the idle memory is out of the plan's reach, for the reasons in the ledger"
    } else if all.idle_bytes() > held / 2.0 {
        "idle blocks are made by the same calls as busy ones, so no hint can part them"
    } else {
        "most of the memory is in use"
    })
}

impl fmt::Display for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let estimate = |bytes, error| format!("about {} (± {})", size(bytes), size(error));
        let share = self.predicted_touched_bytes as f64 / self.touched_bytes.max(1) as f64;
        writeln!(
            f,
            "Held:               {}",
            estimate(self.held_bytes, self.held_error_bytes)
        )?;
        writeln!(
            f,
            "Touched now:        {} in {:.1} s",
            size(self.touched_bytes),
            self.interval_seconds
        )?;
        let predicted = estimate(self.predicted_touched_bytes, self.predicted_error_bytes);
        writeln!(
            f,
            "Touched with hints: {predicted}, or {:.0}% of that",
            100.0 * share
        )?;
        writeln!(
            f,
            "Could be spilled:   about {}",
            size(self.spillable_bytes)
        )?;
        if let Some(reason) = &self.small_gain_reason {
            writeln!(f, "The gain is small, because {}", printable(reason))?;
        }
        let Some(heap) = &self.cold_heap else {
            return Ok(());
        };
        let (touched, resident) = (size(heap.touched_bytes), size(heap.resident_bytes));
        writeln!(
            f,
            "Of its cold heap's {resident}, the program touched {touched} ({:.1}%)",
            heap.touched_percent()
        )?;
        for context in heap.contexts.iter().take(3) {
            let functions = printable(&context.functions.join(" < "));
            writeln!(
                f,
                "  about {:>9} by {functions}",
                size(context.touched_bytes)
            )?;
        }
        Ok(())
    }
}
