//! Decides which raw profiles the uploaded binaries fit.

use std::collections::BTreeMap;

use super::{RawProfiles, Runs};
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::formats::some_of;
use crate::formats::symbols::{Binary, BuildId};

/// One binary for each build id.
pub struct Modules<'a> {
    by_id: BTreeMap<&'a BuildId, &'a Binary>,
    all: &'a [Binary],
}

impl<'a> Modules<'a> {
    /// A debug file wins over the stripped executable that it belongs to.
    pub fn new(all: &'a [Binary]) -> Self {
        let mut ranked: Vec<_> = all
            .iter()
            .filter(|binary| !binary.build_id.is_empty())
            .collect();
        ranked.sort_by_key(|binary| (binary.has_debug_info, &binary.name));
        Self {
            by_id: ranked
                .into_iter()
                .map(|binary| (&binary.build_id, binary))
                .collect(),
            all,
        }
    }

    pub fn get(&self, id: &BuildId) -> Option<&'a Binary> {
        self.by_id.get(id).copied()
    }

    /// In an order that does not depend on the upload's. Only a symbolized profile can use those without a build id.
    pub fn distinct(&self) -> Vec<&'a Binary> {
        let mut unnamed: Vec<_> = self
            .all
            .iter()
            .filter(|binary| binary.build_id.is_empty())
            .collect();
        unnamed.sort_by_key(|binary| &binary.name);
        self.by_id.values().copied().chain(unnamed).collect()
    }

    /// Runs that no binary fits are left out with a warning, unless that leaves no profile at all.
    pub fn select<'r>(
        &self,
        raw: &'r RawProfiles,
        has_others: bool,
    ) -> Result<(Vec<&'r Runs>, Vec<Warning>), InputError> {
        let mut usable = Vec::new();
        let mut refusals = Vec::new();
        let mut warnings = Vec::new();
        let has_executable = raw
            .programs
            .keys()
            .any(|executable| self.get(executable).is_some());
        for (executable, runs) in &raw.programs {
            if let Err(refusal) = self.check(raw, executable, runs, has_executable) {
                refusals.push(refusal);
                continue;
            }
            usable.push(runs);
            if self.get(executable).is_none() {
                let files = some_of(runs.files.iter().cloned());
                let message = format!(
                    "{files} came with libraries alone, so stacks lack the executable's frames"
                );
                let remedy = "send the profiled executable too, linked with -Wl,--build-id";
                warnings.push(Warning::new(
                    WarningCode::MissingExecutable,
                    message,
                    remedy,
                ));
            }
        }
        if usable.is_empty() && !has_others && !refusals.is_empty() {
            // A stripped executable is the nearest to working.
            return Err(refusals.swap_remove(
                refusals
                    .iter()
                    .position(|error| error.code == Code::NoDebugInfo)
                    .unwrap_or(0),
            ));
        }
        warnings.extend(
            refusals
                .into_iter()
                .map(|refusal| as_warning(refusal, "left out")),
        );
        Ok((usable, warnings))
    }

    /// Refuses the runs of a program that nothing here can symbolize.
    fn check(
        &self,
        raw: &RawProfiles,
        executable: &BuildId,
        runs: &Runs,
        has_executable: bool,
    ) -> Result<(), InputError> {
        // Libraries alone will do, unless the upload is about another program, which may well share them.
        let is_foreign = self.get(executable).is_none() && has_executable;
        let mut uploaded = runs
            .modules
            .iter()
            .filter_map(|&module| self.get(&raw.modules[module]));
        if !is_foreign && uploaded.any(|binary| binary.has_debug_info) {
            return Ok(());
        }
        let files = some_of(runs.files.iter().cloned());
        if let Some(stripped) = self.get(executable) {
            return Err(no_debug_info(stripped));
        }
        let error = if executable.is_empty() {
            let cause = "the profiled executable has no build id, so its addresses cannot be found in any file";
            InputError::new(
                Code::NoBuildId,
                cause,
                "link with -Wl,--build-id, and profile again",
            )
        } else if self.all.is_empty() {
            let cause =
                format!("a raw profile needs its executable, which has build id {executable}");
            InputError::new(
                Code::MissingExecutable,
                cause,
                "send that executable or its debug file with it",
            )
        } else {
            let describe = |binary: &Binary| match binary.build_id.is_empty() {
                true => format!("{} has none", binary.name),
                false => format!("{} has {}", binary.name, binary.build_id),
            };
            let cause = format!(
                "it was recorded from build id {executable}, but {}",
                some_of(self.all.iter().map(describe))
            );
            InputError::new(
                Code::ForeignProfile,
                cause,
                "send the very executable that was profiled, or its debug file",
            )
        };
        Err(error.in_file(&files))
    }
}

pub fn no_debug_info(binary: &Binary) -> InputError {
    let remedy =
        "send the unstripped file or its debug file, built with -gmlt -fdebug-info-for-profiling";
    InputError::new(Code::NoDebugInfo, "it has no debug info", remedy).in_file(&binary.name)
}

pub fn as_warning(error: InputError, consequence: &str) -> Warning {
    let code = match error.code {
        Code::ForeignProfile => WarningCode::ForeignProfile,
        Code::MissingExecutable => WarningCode::MissingExecutable,
        Code::MissingProfilingInfo => WarningCode::MissingProfilingInfo,
        Code::NoBuildId => WarningCode::NoBuildId,
        Code::NoDebugInfo => WarningCode::NoDebugInfo,
        other => unreachable!("{other:?} refuses the whole upload"),
    };
    Warning::new(
        code,
        format!(
            "{consequence} {}: {}",
            error.file.unwrap_or_default(),
            error.cause
        ),
        error.remedy,
    )
}
