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

    /// Says that the output now holds the plan.
    fn note_delivery(&mut self) {}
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
    /// Where the server shows the job, if one planned.
    pub address: Option<String>,
}

/// What the user is told of a plan.
pub enum Account {
    Profile(Box<Summary>),
    Test(Census),
    /// With what is wrong with any of its allocators.
    Recordable(Vec<Warning>),
}
