//! Where a link gets its plan.

use std::path::Path;

use super::census::Census;
use crate::analysis::Options;
use crate::analysis::target::Linked;
use crate::error::{Fault, InputError, Warning};
use crate::native::edits::Edits;
use crate::views::Summary;

pub trait PlanSource {
    fn plan(&mut self, request: Request) -> Result<Answer, Fault>;

    /// Before the first link, which can take minutes.
    fn check(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn purpose(&self) -> Purpose {
        Purpose::Hints
    }

    /// Says that the output now holds the plan. It may return a remark for the user.
    fn note_delivery(&mut self, _output: &Path) -> Option<String> {
        None
    }

    /// Says that the plan failed these gates. It may return a remark for the user.
    fn note_shortfalls(&mut self, _shortfalls: &[String]) -> Option<String> {
        None
    }
}

/// It decides what the link adds besides clones.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Hints,
    OnlyClones,
    Recording,
}

pub enum Answer {
    Planned(Box<Planned>),
    /// The profile is of no use for this target.
    Undescribed(InputError),
}

pub struct Request<'a> {
    pub linked: Linked<'a>,
    /// The target's file, in a temporary folder that may take others.
    pub target_path: &'a Path,
    pub options: &'a Options,
    pub wants_plan: bool,
    pub wants_report: bool,
}

pub struct Planned {
    pub edits: Edits,
    pub account: Account,
    /// As JSON. Each is empty unless it was wanted.
    pub plan: Vec<u8>,
    pub report: Vec<u8>,
    /// Lines to print last, such as where a server shows the job.
    pub remarks: Vec<String>,
}

/// What the user is told of a plan.
pub enum Account {
    Profile(Box<Summary>),
    Test(Census),
    /// With what is wrong with any of its allocators.
    Recordable(Vec<Warning>),
}
