//! Plans for a heap profile, objects or a program, and replays the plan.

use super::classify::{Classified, classify};
use super::cold_originals;
use super::graphs::Stages;
use super::options::{ExplicitNew, Options};
use super::overrides::Override;
use super::planning::{self, Extras};
use super::progress::{Progress, StageTime};
use super::reasons::{self, LeftAlone};
use super::upload::Upload;
use crate::arena::Arena;
use crate::error::{Code, InputError, Warning};
use crate::hash;
use crate::native::edits::Edits;
use crate::native::matching::Matching;
use crate::plan::Plan;
use crate::profile::{Callee, Classification, Profile, SUPPLIED_FUNCTIONS, SampleId};
use crate::program::{Chains, ContextId, Derived, Program, from_profile};
use crate::replay::ledger::{self, Ledger};
use crate::replay::{Outcome, Replay, Score};
use crate::thinlto;

pub struct HeapAnalysis {
    pub options: Options,
    pub profile: Option<Profile>,
    pub classification: Classification,
    pub program: Program,
    pub plan: Plan,
    pub outcomes: Arena<ContextId, Outcome>,
    /// The outcomes of the profile's contexts that are not in the program.
    pub unplanned: Vec<(SampleId, Outcome)>,
    /// Empty unless [`Extras::graphs`] asked for them.
    pub stages: Stages,
}

impl HeapAnalysis {
    /// Where `malloc` takes hints, it is no reason that a block is not from `operator new`.
    pub(super) fn blame_unhinted_functions(&mut self) {
        for (_, outcome) in &mut self.unplanned {
            if *outcome == Outcome::NotOperatorNew {
                *outcome = Outcome::UnhintedFunction;
            }
        }
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::new(
            &self.program,
            &self.outcomes,
            self.profile.as_ref(),
            &self.classification.weights,
            &self.unplanned,
        )
    }
}

/// What a report tells beyond the analysis. A contextual profile has no scores.
#[derive(Default)]
pub struct Findings {
    /// That of the plan that is served.
    pub score: Score,
    /// `None` for a planner that was not run.
    pub classic: Option<Score>,
    pub partition: Option<Score>,
    /// Only a link finds any, since only objects show what is safe.
    pub left_alone: Vec<LeftAlone>,
    /// For a target: how much of the profile fits it, and the plan as changes to its instructions.
    pub matching: Matching,
    pub edits: Edits,
    /// Why each threshold that was `auto` has its value.
    pub threshold_reasons: Vec<String>,
    pub overrides: Vec<Override>,
    /// Clang may refuse some of the hints, and the upload does not show which.
    pub is_upper_bound: bool,
    pub warnings: Vec<Warning>,
    pub stage_times: Vec<StageTime>,
}

pub fn analyze(
    mut upload: Upload,
    options: &Options,
    extras: Extras,
    progress: &Progress,
) -> Result<(HeapAnalysis, Findings), InputError> {
    // Objects mean LLVM's pass, which hints only `operator new`.
    let is_for_link = upload.objects.is_empty();
    if is_for_link && let Some(profile) = &mut upload.profile {
        profile.admit_c_allocations(may_take_hint);
    }
    let classified = classify(upload.profile.as_ref(), options)?;
    let (profile, derived) = progress
        .stage("program", 40)
        .in_scope(|| derive_program(upload, &classified))?;
    let (mut analysis, findings, _) = plan_derived(profile, classified, derived, extras, progress);
    if is_for_link {
        analysis.blame_unhinted_functions();
    }
    Ok((analysis, findings))
}

/// Whether `coldcall link` may hint a call with these callees.
fn may_take_hint(callees: &[Callee]) -> bool {
    let supplied = SUPPLIED_FUNCTIONS
        .each_ref()
        .map(|function| Callee::Direct(hash::guid(function.symbol)));
    callees.is_empty() || callees.iter().any(|callee| supplied.contains(callee))
}

/// The stages after the program is made. The chains are those that the planners read.
pub(super) fn plan_derived(
    profile: Option<Profile>,
    classified: Classified,
    derived: Derived,
    extras: Extras,
    progress: &Progress,
) -> (HeapAnalysis, Findings, Chains) {
    let options = &classified.options;
    let classification = classified.classification;
    let Derived {
        program,
        placements,
        indirect_frames,
        is_upper_bound,
        mut warnings,
    } = derived;
    let planning = planning::plan(&program, options, extras, progress);
    warnings.extend(planning.warnings);

    let Replay {
        score,
        mut outcomes,
        cold_originals: needs,
        ..
    } = planning.served.replay;
    let planned = planning.served.planned;
    cold_originals::blame_option(&mut outcomes, &needs, options);
    warnings.extend(cold_originals::warning(
        &outcomes, &needs, &program, options,
    ));
    reasons::name_indirect_calls(&mut outcomes, &program, &planning.chains, &indirect_frames);
    reasons::sharpen(
        &mut outcomes,
        &program,
        profile.as_ref(),
        options,
        &planned,
        &planning.chains,
    );
    let unplanned = match &profile {
        Some(profile) => ledger::unplanned_outcomes(profile, &placements, &classification.types),
        None => Vec::new(),
    };
    let analysis = HeapAnalysis {
        options: options.clone(),
        profile,
        classification,
        program,
        plan: planned.plan,
        outcomes,
        unplanned,
        stages: planning.stages,
    };
    let findings = Findings {
        score,
        classic: planning.classic,
        partition: planning.partition,
        threshold_reasons: classified.threshold_reasons,
        overrides: classified.overrides,
        is_upper_bound,
        warnings,
        stage_times: progress.times(),
        ..Findings::default()
    };
    (analysis, findings, planning.chains)
}

fn derive_program(
    upload: Upload,
    classified: &Classified,
) -> Result<(Option<Profile>, Derived), InputError> {
    let Upload {
        mut profile,
        program,
        mut objects,
        mut warnings,
        ..
    } = upload;
    let classification = &classified.classification;
    let mut derived = match (program, &mut profile) {
        (Some(program), None) if objects.is_empty() => Derived {
            program,
            ..Derived::default()
        },
        (Some(_), _) => {
            let cause = "a program in JSON came with a profile or objects";
            return Err(InputError::new(
                Code::MixedInputs,
                cause,
                "a program holds its own contexts: send it alone",
            ));
        }
        (None, Some(profile)) if objects.is_empty() => {
            from_profile::derive(profile, classification)
        }
        (None, profile) => {
            if let Some(profile) = profile {
                objects.name_functions(profile);
            }
            if classified.options.explicit_new == ExplicitNew::Hinted {
                warnings.extend(objects.hint_explicit_new());
            }
            thinlto::program::derive(objects, profile.as_ref(), classification)?
        }
    };
    warnings.extend_from_slice(&classified.warnings);
    derived.warnings.splice(0..0, warnings);
    Ok((profile, derived))
}
