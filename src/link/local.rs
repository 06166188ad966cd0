//! Plans for a link in this process, from profiles in files.

use std::path::PathBuf;
use std::thread::JoinHandle;

use super::source::{Account, Answer, PlanSource, Planned, Request};
use crate::analysis::upload::{self, Upload};
use crate::analysis::{Extras, Progress, target};
use crate::error::{Code, Error, Fault};
use crate::formats::{InputFile, Limits};
use crate::plan::document::Named;
use crate::views::HeapViews;

pub struct LocalFiles {
    paths: Vec<PathBuf>,
    reading: Option<JoinHandle<Result<Upload, Error>>>,
}

impl LocalFiles {
    /// Starts to read them, so that they are ready when the first link is.
    pub fn read(files: Vec<InputFile>) -> Self {
        let paths = files.iter().map(|file| file.path.clone()).collect();
        let reading = std::thread::spawn(move || upload::read(&files, Limits::local()));
        Self {
            paths,
            reading: Some(reading),
        }
    }
}

impl PlanSource for LocalFiles {
    fn check(&self) -> Result<(), Fault> {
        for path in &self.paths {
            let missing = |error| format!("{}: {error}; check the profile's path", path.display());
            path.metadata().map_err(missing)?;
        }
        Ok(())
    }

    fn plan(&mut self, request: Request) -> Result<Answer, Fault> {
        let reading = self.reading.take().expect("a link plans once");
        let upload = reading.join().expect("readers do not panic")?;
        let progress = Progress::silent();
        let extras = Extras {
            other_planner: request.wants_report,
            graphs: false,
        };
        let analyzed = target::analyze(request.linked, upload, request.options, extras, &progress);
        let (analysis, findings) = match analyzed {
            Err(error) if error.code == Code::ForeignProfile => {
                return Ok(Answer::Undescribed(error));
            }
            analyzed => analyzed?,
        };

        let (mut plan, mut report) = (Vec::new(), Vec::new());
        if request.wants_plan {
            Named::new(&analysis.program, &analysis.plan).write(&mut plan)?;
        }
        let views = HeapViews::new(analysis);
        if request.wants_report {
            views.write_report(&findings, &mut report)?;
        }
        Ok(Answer::Planned(Box::new(Planned {
            account: Account::Profile(Box::new(views.summary(&findings))),
            edits: findings.edits,
            plan,
            report,
            remarks: Vec::new(),
        })))
    }
}
