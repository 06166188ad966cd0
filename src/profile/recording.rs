//! What a recording adds to a profile: how much each context held, and how much of that was touched.

use std::iter::Sum;
use std::ops::RangeFrom;

use serde::{Deserialize, Serialize};

use super::SampleId;
use crate::arena::Arena;
use crate::hash::Guid;

pub const PAGE_BYTES: f64 = 4096.0;

macro_rules! figures {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "is_zero")] pub $field: f64,)*
        }

        impl Figures for $name {
            fn from_each(all: &[Self], combine: impl Fn(&mut [f64]) -> f64) -> Self {
                Self {
                    $($field: combine(&mut Vec::from_iter(all.iter().map(|one| one.$field))),)*
                }
            }

            fn values(&self) -> Vec<f64> {
                vec![$(self.$field),*]
            }
        }

        impl std::ops::AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
                let mut sum = Self::default();
                for one in all {
                    sum += one;
                }
                sum
            }
        }
    };
}

fn is_zero(value: &f64) -> bool {
    *value == 0.0
}

/// Of an even number it takes the higher one.
fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

/// A struct of numbers that add up.
pub trait Figures: Copy + Default + PartialEq {
    /// Each field is made from that field of all.
    fn from_each(all: &[Self], combine: impl Fn(&mut [f64]) -> f64) -> Self;

    fn values(&self) -> Vec<f64>;

    /// Field by field.
    fn median(all: &[Self]) -> Self {
        Self::from_each(all, median)
    }

    /// For a sum of so many. It has two decimals, which keeps a file short.
    fn mean_of(&self, count: u64) -> Self {
        Self::from_each(&[*self], |sum| {
            (100.0 * sum[0] / count as f64).round() / 100.0
        })
    }
}

figures! {
    /// A context's blocks in one interval, estimated from its samples.
    Usage {
        /// In blocks of up to a page, which share their pages with others.
        small_bytes,
        small_blocks,
        /// Each keeps a page in use, unless another does already.
        touched_blocks,
        /// The samples of small blocks that were old enough to tell, and those of them that were touched.
        samples,
        touched_samples,
        /// In larger blocks, without the pages that were never written.
        large_bytes,
        /// The pages of those that were touched.
        touched_bytes,
        /// In new blocks, which were touched only to fill them, one after the other.
        filled_bytes,
        /// Of the bytes held, those that the recorded program asked for with the cold hint.
        hinted_bytes,
        /// Of the estimate of the bytes held.
        variance,
    }
}

impl Usage {
    pub fn held_bytes(&self) -> f64 {
        self.small_bytes + self.large_bytes
    }

    /// In the blocks, and the pages of large ones, that were not touched.
    pub fn idle_bytes(&self) -> f64 {
        let touched_small = self.small_bytes * self.touched_blocks / self.small_blocks.max(1.0);
        (self.held_bytes() - touched_small - self.touched_bytes - self.filled_bytes).max(0.0)
    }
}

figures! {
    /// All recorded processes in one interval, as the kernel counts them.
    Totals {
        interval_seconds,
        resident_bytes,
        anonymous_bytes,
        touched_bytes,
        cold_heap_resident_bytes,
        cold_heap_touched_bytes,
    }
}

/// A stretch of a run. Its figures are the mean of its intervals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// From the start of the command.
    pub end_seconds: f64,
    pub totals: Totals,
    /// What the samples stand for.
    pub held_bytes: f64,
}

/// One recorded run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub command: String,
    /// Of its executables, in hex.
    pub build_ids: Vec<String>,
    pub windows: Vec<Window>,
}

/// Blocks that one context made, and that `realloc` turned into another's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    pub from: SampleId,
    pub to: SampleId,
    /// Of all the blocks that `from` made, the share that lives on as that context's.
    pub share: f64,
}

/// Every run of an upload, added up. Each run counts with its median window after loading.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    pub usage: Arena<SampleId, Usage>,
    pub growth: Vec<Growth>,
    pub runs: Vec<Run>,
    /// The symbols of the code that the stacks ran through. GCC's frames do not always have those names.
    pub machine_functions: Vec<Guid>,
}

/// The windows after loading, which lasts until the program holds nine tenths of what it does in the run's second half.
///
/// The median alone would pass over loading only if that took well under half of the run.
///
/// ```text
/// held      40   110   190   260   310   312   311   20
/// window    loading                steady
/// ```
pub fn steady_windows(windows: &[Window]) -> RangeFrom<usize> {
    let second_half = &windows[windows.len() / 2..];
    let mut held = Vec::from_iter(second_half.iter().map(|window| window.held_bytes));
    let loaded = 0.9 * median(&mut held);
    let is_loading = |window: &&Window| window.held_bytes < loaded;
    windows.iter().take_while(is_loading).count()..
}

/// Those of the median window after loading.
pub fn steady_totals(windows: &[Window]) -> Totals {
    let steady = windows[steady_windows(windows)].iter();
    Totals::median(&Vec::from_iter(steady.map(|window| window.totals)))
}

impl Recording {
    pub fn totals(&self) -> Totals {
        let sum: Totals = self
            .runs
            .iter()
            .map(|run| steady_totals(&run.windows))
            .sum();
        Totals {
            interval_seconds: sum.interval_seconds / self.runs.len().max(1) as f64,
            ..sum
        }
    }

    /// The sum of the contexts that `counts` picks.
    pub fn usage_of(&self, counts: impl Fn(SampleId) -> bool) -> Usage {
        let picked = self.usage.iter().filter(|&(id, _)| counts(id));
        picked.map(|(_, usage)| *usage).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loading_is_left_out_however_long_it_takes() {
        for (held, first_steady) in [
            (vec![40, 110, 190, 260, 310, 312, 311, 20], 4),
            (vec![900, 300, 300, 300], 0),
            (vec![10, 20, 30, 40, 50, 60, 70, 80], 6),
            (vec![5], 0),
        ] {
            let windows = Vec::from_iter(held.iter().map(|&held| Window {
                end_seconds: 0.0,
                totals: Totals::default(),
                held_bytes: f64::from(held),
            }));
            assert_eq!(steady_windows(&windows), first_steady.., "{held:?}");
        }
    }
}
