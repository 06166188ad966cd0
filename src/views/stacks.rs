//! A context's stack as functions, outermost first, and the icicle's frames as places in such stacks.
//!
//! The id of a frame is a context that runs through it, and how many functions lead down to it:
//!
//! ```text
//! context 7    main > load > parse        7.0 is the root, 7.1 is main, and 7.2 is main > load
//! context 9    main > load > read         9.2 is main > load too
//! ```
//!
//! So an id means the same in every icicle of a job, however that is cut.

use super::names::Names;
use crate::error::{Code, InputError};
use crate::hash::Guid;
use crate::program::AllocationId;
use crate::replay::ledger::{Entry, Ledger};

/// What a stack has at one depth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The depth is past its allocation.
    Absent,
    Unknown,
    In(Guid),
}

pub fn frame_id(context: usize, depth: usize) -> String {
    format!("{context}.{depth}")
}

#[derive(Clone, Copy)]
pub struct Stacks<'a> {
    pub names: Names<'a>,
    pub ledger: &'a Ledger,
}

impl Stacks<'_> {
    /// The depth counts from the outermost frame.
    pub fn level(self, entry: &Entry, depth: usize) -> Level {
        if let Some((profile, sample)) = self.names.profile.zip(entry.sample) {
            let location = profile.stacks[sample].iter().nth_back(depth);
            return location.map_or(Level::Absent, |&id| {
                Level::In(profile.locations[id].function)
            });
        }
        let program = self.names.program;
        let Some(context) = entry.context else {
            return Level::Absent;
        };
        let callers = &program.context_frames[context];
        match callers.iter().nth_back(depth) {
            Some(&frame) => self
                .names
                .frame_function(frame)
                .map_or(Level::Unknown, Level::In),
            None if depth == callers.len() => {
                let allocation = program.allocations[AllocationId(entry.site.0)];
                Level::In(program.functions[allocation.function].guid)
            }
            None => Level::Absent,
        }
    }

    pub fn levels(self, entry: &Entry) -> impl Iterator<Item = Level> {
        let levels = (0..).map(move |depth| self.level(entry, depth));
        levels.take_while(|&level| level != Level::Absent)
    }

    /// The levels from the root down to the frame with this id.
    pub fn find_frame(self, id: &str) -> Result<Vec<Level>, InputError> {
        let find = || {
            let (context, depth) = id.split_once('.')?;
            let depth: usize = depth.parse().ok()?;
            let context: usize = context.parse().ok()?;
            let entry = self.ledger.entries.rows().get(context)?;
            let levels = Vec::from_iter(self.levels(entry).take(depth));
            (levels.len() == depth).then_some(levels)
        };
        find().ok_or_else(|| {
            InputError::new(
                Code::NotFound,
                format!("there is no frame {id:?}"),
                "take an id from the job's icicle",
            )
        })
    }

    pub fn is_under(self, entry: &Entry, frame: &[Level]) -> bool {
        self.levels(entry)
            .take(frame.len())
            .eq(frame.iter().copied())
    }
}
