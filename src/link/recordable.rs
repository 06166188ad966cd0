//! `--recordable`: a link that changes no call, and only adds the runtime.

use super::source::{Account, Answer, PlanSource, Planned, Purpose, Request};
use crate::error::Fault;
use crate::native::edits::Edits;

pub struct Recordable;

impl PlanSource for Recordable {
    fn plan(&mut self, request: Request) -> Result<Answer, Fault> {
        Ok(Answer::Planned(Box::new(Planned {
            edits: Edits::default(),
            account: Account::Recordable(request.linked.warnings.to_vec()),
            plan: Vec::new(),
            report: Vec::new(),
            remarks: Vec::new(),
        })))
    }

    fn purpose(&self) -> Purpose {
        Purpose::Recording
    }
}
