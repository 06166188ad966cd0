//! Plans for a link in this process, from profiles in files.

use std::path::PathBuf;
use std::thread::JoinHandle;

use super::super::Fault;
use super::super::terminal::input_files;
use super::source::{PlanSource, Planned, Request};
use crate::analysis::upload::{self, Upload};
use crate::analysis::{Extras, Progress, target};
use crate::error::Error;
use crate::formats::Limits;
use crate::plan::document::Named;
use crate::views::HeapViews;

pub struct LocalFiles {
    reading: Option<JoinHandle<Result<Upload, Error>>>,
}

impl LocalFiles {
    /// Starts to read them, so that they are ready when the first link is.
    pub fn read(paths: &[PathBuf]) -> Self {
        let files = input_files(paths.iter().cloned());
        let reading = std::thread::spawn(move || upload::read(&files, Limits::local()));
        Self {
            reading: Some(reading),
        }
    }
}

impl PlanSource for LocalFiles {
    fn plan(&mut self, request: Request) -> Result<Option<Planned>, Fault> {
        let reading = self.reading.take().expect("a link plans once");
        let upload = reading.join().expect("readers do not panic")?;
        let status = request.status.clone();
        let progress = Progress::new(move |stage, _| status.show(&format!("planning: {stage}")));
        let extras = Extras {
            other_planner: request.wants_report,
            graphs: false,
        };
        let analyzed = target::analyze(request.linked, upload, request.options, extras, &progress)?;
        let Some((analysis, findings)) = analyzed else {
            return Ok(None);
        };

        let (mut plan, mut report) = (Vec::new(), Vec::new());
        if request.wants_plan {
            Named::new(&analysis.program, &analysis.plan).write(&mut plan)?;
        }
        let views = HeapViews::new(analysis);
        if request.wants_report {
            views.write_report(&findings, &mut report)?;
        }
        Ok(Some(Planned {
            summary: views.summary(&findings),
            edits: findings.edits,
            plan,
            report,
            address: None,
        }))
    }
}
