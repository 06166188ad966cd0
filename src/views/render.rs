//! Draws a view from a finished job.

use std::io::Write;

use super::heap::HeapViews;
use super::query::{ProfileFormat, View};
use super::{folded, pprof, search};
use crate::arena::Arena;
use crate::error::{Code, Error, InputError};
use crate::formats::output::write_json;
use crate::formats::{indexed, program_json, yaml};
use crate::profile::{Profile, SampleId, Shares};
use crate::replay::Outcome;

impl HeapViews {
    pub fn render(&self, view: &View, out: &mut dyn Write) -> Result<(), Error> {
        match view {
            View::Program => Ok(program_json::write(&self.analysis.program, out)?),
            View::Graph(format, query) => self.render_graph(*format, query, out),
            View::Allocations(query) => write_json(&self.list_allocations(query)?, out),
            View::Contexts(query) => write_json(&self.list_contexts(query)?, out),
            View::Profile(ProfileFormat::Pprof) => {
                Ok(pprof::write(self.uploaded_profile()?, &self.shares(), out)?)
            }
            View::Profile(ProfileFormat::Folded) => Ok(folded::write(
                self.uploaded_profile()?,
                &self.shares(),
                out,
            )?),
            View::Profile(format) => write_profile(self.uploaded_profile()?, *format, out),
            View::Flat => Err(needs_contextual_profile().into()),
            View::Sweep(query) => write_json(&self.sweep(query)?, out),
            View::Icicle(query) => write_json(&self.icicle(query)?, out),
            View::Functions(query) => {
                write_json(&search::search(&self.functions().rows, query)?, out)
            }
        }
    }

    fn uploaded_profile(&self) -> Result<&Profile, InputError> {
        let cause = "this job has objects or a program, but no heap profile";
        self.analysis.profile.as_ref().ok_or_else(|| {
            InputError::new(Code::WrongJobKind, cause, "submit a job with the profile")
        })
    }

    fn shares(&self) -> Arena<SampleId, Shares> {
        let mut shares = Arena::filled(
            Shares::default(),
            self.analysis
                .profile
                .as_ref()
                .map_or(0, |profile| profile.samples.len()),
        );
        for (entry, sample) in self
            .ledger()
            .entries
            .rows()
            .iter()
            .filter_map(|entry| Some((entry, entry.sample?)))
        {
            shares[sample].all += entry.bytes;
            shares[sample].cold += entry.bytes * u64::from(entry.outcome.is_cold());
            shares[sample].hinted += entry.bytes * u64::from(entry.outcome.gets_cold_hint());
            shares[sample].runtime += entry.bytes * u64::from(entry.outcome == Outcome::Runtime);
        }
        shares
    }
}

/// Writes the formats that need no plan.
pub fn write_profile(
    profile: &Profile,
    format: ProfileFormat,
    out: &mut dyn Write,
) -> Result<(), Error> {
    if profile.recording.is_some() && format != ProfileFormat::Ctxprof {
        let cause =
            "a recording has no lifetimes or access counts, which LLVM's profiles are made of";
        return Err(InputError::new(
            Code::WrongJobKind,
            cause,
            "export it for pprof, or as folded stacks",
        )
        .into());
    }
    match format {
        ProfileFormat::Indexed => Ok(indexed::write(profile, out)?),
        ProfileFormat::Yaml => Ok(yaml::write(profile, out)?),
        _ => Err(needs_contextual_profile().into()),
    }
}

fn needs_contextual_profile() -> InputError {
    InputError::new(
        Code::WrongJobKind,
        "this job is on a heap profile",
        "ask this of a job on a contextual profile",
    )
}
