//! One job, from its upload to its report.

use std::io::Write;

use super::contextual::Contextual;
use super::heap::{Extras, Findings, Heap};
use super::stopwatch::{StageTime, Stopwatch};
use super::{Options, Results};
use crate::error::{Code, Error, InputError, Warning};
use crate::export::plan_json;
use crate::formats::Upload;

pub enum Job {
    Heap(Box<Heap>, Box<Findings>, Vec<StageTime>),
    Contextual(Box<Contextual>),
}

impl Job {
    pub fn run(
        upload: Upload,
        options: &Options,
        extras: Extras,
        stopwatch: &Stopwatch,
    ) -> Result<Self, InputError> {
        if upload.contextual.is_empty() {
            let (heap, findings) = Heap::run(upload, options, extras, stopwatch)?;
            return Ok(Self::Heap(
                Box::new(heap),
                Box::new(findings),
                stopwatch.times(),
            ));
        }
        if upload.profile.is_some() || upload.program.is_some() || !upload.objects.is_empty() {
            let cause = "a contextual profile or decisions came with the files of a heap profile";
            return Err(InputError::new(
                Code::MixedInputs,
                cause,
                "send them as two jobs",
            ));
        }
        Ok(Self::Contextual(Box::new(Contextual::run(
            upload.contextual,
            stopwatch,
        )?)))
    }

    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Heap(_, findings, _) => &findings.warnings,
            Self::Contextual(contextual) => contextual.warnings(),
        }
    }

    pub fn summary(&self) -> String {
        match self {
            Self::Heap(heap, findings, _) => heap.summary(&findings.score),
            Self::Contextual(contextual) => contextual.summary(),
        }
    }

    pub fn write_report(&self, out: &mut dyn Write) -> Result<(), Error> {
        Ok(match self {
            Self::Heap(heap, findings, stages) => heap.write_report(findings, stages, out),
            Self::Contextual(contextual) => contextual.write_report(out),
        }?)
    }

    pub fn write_plan(&self, out: &mut dyn Write) -> Result<(), Error> {
        let Self::Heap(heap, ..) = self else {
            let cause = "a job on a contextual profile has no plan";
            return Err(InputError::new(
                Code::WrongJobKind,
                cause,
                "ask for its profile or its flat counters",
            )
            .into());
        };
        Ok(plan_json::write(&heap.program, &heap.plan, out)?)
    }

    pub fn into_results(self) -> Results {
        match self {
            Self::Heap(heap, ..) => Results::Heap(heap),
            Self::Contextual(contextual) => Results::Contextual(contextual),
        }
    }
}
