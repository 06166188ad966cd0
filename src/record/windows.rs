//! Keeps the intervals of a run of any length in at most 16 windows.
//!
//! When there are 16, each two become one, and later windows are twice as long. Intervals grow with them up to
//! 16 seconds, so that a longer run sees rarer touches and costs less.
//!
//! ```text
//! run so far     15 s    16 s    32 s    256 s    512 s
//! windows        15      8       8       8        8
//! each           1 s     2 s     4 s     32 s     64 s
//! interval       1 s     2 s     4 s     16 s     16 s
//! ```

use std::time::Duration;

use super::catalog::ContextId;
use super::interval::Interval;
use crate::arena::Id;
use crate::formats::recording::{Document, MOST_WINDOWS};
use crate::hash::Map;
use crate::profile::recording::{Figures, Totals, Usage, Window};

const LONGEST_INTERVAL_SECONDS: u64 = 16;

/// The sum of some intervals.
#[derive(Clone, Default)]
struct Stretch {
    intervals: u64,
    end_seconds: f64,
    totals: Totals,
    usage: Map<ContextId, Usage>,
}

#[derive(Clone, Default)]
pub struct Windows {
    closed: Vec<Stretch>,
    open: Stretch,
    /// How often they have been merged.
    doublings: u32,
    /// The most that any interval has shown.
    growth: Map<(ContextId, ContextId), f64>,
}

impl Stretch {
    fn add(&mut self, later: &Self) {
        self.intervals += later.intervals;
        self.end_seconds = later.end_seconds;
        self.totals += later.totals;
        for (&context, &usage) in &later.usage {
            *self.usage.entry(context).or_default() += usage;
        }
    }
}

impl Windows {
    pub fn count(&self) -> usize {
        self.closed.len()
    }

    pub fn next_interval(&self) -> Duration {
        Duration::from_secs((1 << self.doublings).min(LONGEST_INTERVAL_SECONDS))
    }

    pub fn add(&mut self, interval: &Interval, end_seconds: f64) {
        for (&pair, &share) in &interval.growth {
            let most = self.growth.entry(pair).or_default();
            *most = share.min(1.0).max(*most);
        }
        self.open.add(&Stretch {
            intervals: 1,
            end_seconds,
            totals: interval.totals,
            usage: interval.usage.clone(),
        });
        if self.open.intervals * self.next_interval().as_secs() < 1 << self.doublings {
            return;
        }
        self.closed.push(std::mem::take(&mut self.open));
        if self.closed.len() == MOST_WINDOWS {
            let merge = |[first, second]: &[Stretch; 2]| {
                let mut both = first.clone();
                both.add(second);
                both
            };
            self.closed = self.closed.as_chunks().0.iter().map(merge).collect();
            self.doublings += 1;
        }
    }

    /// Gives the document's contexts their figures.
    pub fn fill_in(&self, document: &mut Document) {
        for (number, stretch) in self.closed.iter().enumerate() {
            let mut held_bytes = 0.0;
            for (context, sum) in &stretch.usage {
                let usage = &mut document.contexts[context.index()].usage;
                usage.resize(self.closed.len(), Usage::default());
                usage[number] = sum.mean_of(stretch.intervals);
                held_bytes += usage[number].held_bytes();
            }
            document.windows.push(Window {
                end_seconds: (stretch.end_seconds * 100.0).round() / 100.0,
                totals: stretch.totals.mean_of(stretch.intervals),
                held_bytes: held_bytes.round(),
            });
        }
        for (&(from, to), &share) in &self.growth {
            let grows_into = &mut document.contexts[from.index()].grows_into;
            grows_into.push((to.index(), (share * 1000.0).round() / 1000.0));
            grows_into.sort_by_key(|&(to, _)| to);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_run_has_longer_windows_and_no_more_of_them() {
        let mut windows = Windows::default();
        let mut seconds = 0;
        for (run, count, interval) in [
            (15, 15, 1),
            (16, 8, 2),
            (32, 8, 4),
            (256, 8, 16),
            (512, 8, 16),
            (86_400, 10, 16),
        ] {
            while seconds < run {
                seconds += windows.next_interval().as_secs();
                windows.add(&Interval::default(), seconds as f64);
            }
            assert_eq!(
                (windows.count(), windows.next_interval().as_secs()),
                (count, interval),
                "{run}"
            );
        }
    }
}
