//! Where a link gets its plan.

use std::path::Path;

use super::super::Fault;
use super::super::terminal::StatusLine;
use crate::analysis::Options;
use crate::analysis::target::Linked;
use crate::native::edits::Edits;
use crate::views::Summary;

/// This process, or a server.
pub trait PlanSource {
    /// `None` if the profile does not describe the target.
    fn plan(&mut self, request: Request) -> Result<Option<Planned>, Fault>;

    /// Says that the output now holds the plan.
    fn note_delivery(&mut self) {}
}

pub struct Request<'a> {
    pub linked: Linked<'a>,
    /// The target's file, in a temporary folder that may take others.
    pub target_path: &'a Path,
    pub options: &'a Options,
    pub wants_plan: bool,
    pub wants_report: bool,
    pub status: &'a StatusLine,
}

pub struct Planned {
    pub edits: Edits,
    pub summary: Summary,
    /// As JSON. Each is empty unless it was wanted.
    pub plan: Vec<u8>,
    pub report: Vec<u8>,
    /// Where the server shows the job, if one planned.
    pub address: Option<String>,
}
