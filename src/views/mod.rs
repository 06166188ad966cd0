//! An analysis as people and other tools read it: lists, graphs, pictures, diffs and exports.
//!
//! A view never changes the analysis. The tables that views share are built on first use, and kept here.

mod alive;
mod amounts;
mod contextual;
mod diff;
mod folded;
mod functions;
mod graph;
mod headline;
mod heap;
mod icicle;
mod lists;
mod names;
mod page;
mod picture;
mod pprof;
mod query;
mod recording;
mod render;
mod report;
mod search;
mod stacks;
mod summary;
mod sweep;
#[cfg(test)]
pub mod tests;
pub mod text;

use std::io::Write;

use contextual::ContextualViews;
pub use headline::Headline;
pub use heap::HeapViews;
pub use query::*;
pub use render::write_profile;
pub use summary::Summary;

use crate::analysis::{Analysis, Findings};
use crate::error::{Code, Error, InputError};
use crate::formats::output::write_json;
use crate::plan::document::Named;

pub enum Views {
    Heap(Box<HeapViews>),
    Contextual(Box<ContextualViews>),
}

impl Views {
    pub fn new(analysis: Analysis) -> Self {
        match analysis {
            Analysis::Heap(analysis) => Self::Heap(Box::new(HeapViews::new(*analysis))),
            Analysis::Contextual(analysis) => {
                Self::Contextual(Box::new(ContextualViews::new(*analysis)))
            }
        }
    }

    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        match self {
            Self::Heap(heap) => heap.weight(),
            Self::Contextual(contextual) => contextual.weight(),
        }
    }

    /// Refuses a bad view before it writes anything. Some views run to gigabytes.
    pub fn render(&self, view: &View, out: &mut dyn Write) -> Result<(), Error> {
        match self {
            Self::Heap(heap) => heap.render(view, out),
            Self::Contextual(contextual) => contextual.render(view, out),
        }
    }

    /// Writes, as JSON, what changed from this job to `other`.
    pub fn diff(&self, other: &Self, query: &DiffQuery, out: &mut dyn Write) -> Result<(), Error> {
        let (Self::Heap(before), Self::Heap(after)) = (self, other) else {
            let cause = "a job on a contextual profile cannot be compared";
            return Err(InputError::new(
                Code::WrongJobKind,
                cause,
                "compare two jobs on heap profiles",
            )
            .into());
        };
        write_json(&before.diff(after, query)?, out)
    }

    pub fn write_plan(&self, out: &mut dyn Write) -> Result<(), Error> {
        let Self::Heap(heap) = self else {
            let cause = "a job on a contextual profile has no plan";
            return Err(InputError::new(
                Code::WrongJobKind,
                cause,
                "ask for its profile or its flat counters",
            )
            .into());
        };
        Ok(Named::new(&heap.analysis.program, &heap.analysis.plan).write(out)?)
    }

    pub fn write_report(&self, findings: &Findings, out: &mut dyn Write) -> Result<(), Error> {
        match self {
            Self::Heap(heap) => Ok(heap.write_report(findings, out)?),
            Self::Contextual(contextual) => write_json(&contextual.analysis.report, out),
        }
    }

    /// `None` for a contextual profile.
    pub fn heap_summary(&self, findings: &Findings) -> Option<Summary> {
        match self {
            Self::Heap(heap) => Some(heap.summary(findings)),
            Self::Contextual(_) => None,
        }
    }

    /// A few lines for a terminal, each ended by a line feed.
    pub fn summary(&self, findings: &Findings) -> String {
        match self {
            Self::Heap(heap) => heap.summary(findings).to_string(),
            Self::Contextual(contextual) => contextual.summary(),
        }
    }
}
