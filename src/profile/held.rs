//! A stack as a builder holds it. One from a raw profile stays a list of addresses until it is put in its place.

use super::sort::Parting;
use super::{LocationId, shared_start};
use crate::arena::Lists;

define_id!(
    /// The frames of one address.
    RunId
);

pub type Runs = Lists<RunId, LocationId>;

/// Innermost first: the listed frames, then those of the runs. A whole stack has only one of the two.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub listed: &'a [LocationId],
    pub runs: &'a [RunId],
    /// In frames.
    pub length: usize,
}

impl<'a> Held<'a> {
    pub fn frames(self, table: &'a Runs) -> impl Iterator<Item = LocationId> {
        self.listed.iter().chain(self.runs.iter().flat_map(|&run| &table[run])).copied()
    }

    /// Where two stacks part, given that they share their first `shared` frames. Keys are above 0.
    #[inline]
    pub fn part(self, other: Self, table: &'a Runs, mut shared: usize, key: impl Fn(LocationId) -> u32) -> Parting {
        if self.runs.is_empty() && other.runs.is_empty() {
            loop {
                shared += shared_start(&self.listed[shared..], &other.listed[shared..]);
                let [a, b] = [self, other].map(|own| own.listed.get(shared).copied().map_or(0, &key));
                if a != b || a == 0 {
                    return (shared, [a, b]);
                }
                shared += 1;
            }
        }
        let equal = shared_start(self.runs, other.runs);
        shared = self.runs[..equal].iter().map(|&run| table.span(run).len()).sum();
        let [mut ours, mut theirs] = [self, other].map(|own| Self { runs: &own.runs[equal..], ..own });
        loop {
            let (a, b) = (ours.take(table).map_or(0, &key), theirs.take(table).map_or(0, &key));
            if a != b || a == 0 {
                return (shared, [a, b]);
            }
            shared += 1;
        }
    }

    /// Takes the innermost frame. What is left of its run stands in `listed`.
    #[inline]
    fn take(&mut self, table: &'a Runs) -> Option<LocationId> {
        while self.listed.is_empty() {
            self.listed = &table[*self.runs.split_off_first()?];
        }
        self.listed.split_off_first().copied()
    }
}
