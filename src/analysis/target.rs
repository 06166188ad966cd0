//! Plans for the machine code of a linked target.

use super::classify::classify;
use super::heap::{self, Findings, HeapAnalysis};
use super::options::Options;
use super::planning::Extras;
use super::progress::Progress;
use super::reasons::{self, LeftAlone};
use super::upload::{TargetFile, Upload};
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::formats::some_of;
use crate::native::debug::{self, DebugInfo};
use crate::native::hazard::Hazards;
use crate::native::matching::{self, Settings};
use crate::native::target::Target;
use crate::planner::partition::MOST_GUARDS;
use crate::profile::{AllocationFunction, Profile, SUPPLIED_FUNCTIONS, health};
use crate::replay::Outcome;

/// A target, with what the link that made it knows.
pub struct Linked<'a> {
    pub target: &'a Target<'a>,
    pub debug_info: &'a DebugInfo<'a>,
    /// The functions whose calls can be hinted.
    pub allocators: &'a [&'static AllocationFunction],
    pub hazards: &'a (dyn Fn(u64) -> Hazards + Sync),
    /// They go into the report.
    pub warnings: &'a [Warning],
}

/// Fails with [`Code::ForeignProfile`] if the profile does not describe the target.
pub fn analyze(
    linked: Linked,
    mut upload: Upload,
    options: &Options,
    extras: Extras,
    progress: &Progress,
) -> Result<(HeapAnalysis, Findings), InputError> {
    let mut profile = only_profile(&mut upload)?;
    let hints_malloc = (linked.allocators.iter()).any(|function| function.symbol == "malloc");
    if hints_malloc {
        // Only the target can tell which of them are out of reach.
        profile.admit_c_allocations(|_| true);
    }
    let classified = classify(Some(&profile), options)?;
    let mut matched = progress.stage("program", 40).in_scope(|| {
        let settings = Settings {
            classification: &classified.classification,
            tail_call_depth: options.tail_call_depth,
            allocators: linked.allocators,
            hazards: linked.hazards,
        };
        matching::derive(linked.target, linked.debug_info, &profile, settings)
    })?;
    if !matched.is_described {
        return Err(undescribed(
            linked.target,
            &profile,
            &matched.derived.warnings,
        ));
    }
    matched.derived.program.code_bytes = linked.target.code_size();
    let earlier_warnings = upload
        .warnings
        .into_iter()
        .chain(classified.warnings.iter().cloned());
    matched.derived.warnings.splice(0..0, earlier_warnings);

    let (mut analysis, mut findings, chains) =
        heap::plan_derived(Some(profile), classified, matched.derived, extras, progress);
    if hints_malloc {
        analysis.blame_unhinted_functions();
    }
    findings.left_alone = reasons::blame_hazards(
        &mut analysis.outcomes,
        &analysis.program,
        &chains,
        &matched.instructions,
        &matched.hazards,
    );
    if analysis
        .ledger()
        .bytes(|outcome| outcome == Outcome::LeftAlone)
        > 0
    {
        findings
            .warnings
            .extend(left_alone_warnings(&findings.left_alone));
    }
    findings.warnings.extend(unbounded_plan(&analysis));
    findings.warnings.extend_from_slice(linked.warnings);
    findings.matching = matched.matching;
    findings.edits = matched.instructions.edits(&analysis.plan);
    Ok((analysis, findings))
}

/// For a target without its objects. They alone show what is safe, unless a link has sent its facts along.
pub(super) fn analyze_file(
    file: &TargetFile,
    upload: Upload,
    options: &Options,
    extras: Extras,
    progress: &Progress,
) -> Result<(HeapAnalysis, Findings), InputError> {
    let target = Target::read(&file.name, &file.bytes)?;
    let debug_info = &debug::load(&target, file.debug_files.clone(), file.limits)?;
    let linked = match &file.facts {
        Some(facts) => Linked {
            target: &target,
            debug_info,
            allocators: &facts.allocators,
            hazards: &|address| facts.hazards(address),
            warnings: &facts.warnings,
        },
        None => Linked {
            target: &target,
            debug_info,
            allocators: &Vec::from_iter(SUPPLIED_FUNCTIONS.iter()),
            hazards: &|_| Hazards::default(),
            warnings: &[Warning::new(
                WarningCode::AssumedSafe,
                "every function with debug info is assumed safe to copy, because only its object can show otherwise",
                "use coldcall link for the plan that a build really gets",
            )],
        },
    };
    analyze(linked, upload, options, extras, progress)
}

/// Names what else may have kept the two from matching, before it blames the profile's origin.
fn undescribed(target: &Target, profile: &Profile, warnings: &[Warning]) -> InputError {
    let cause = format!("the profile does not describe {}", target.name);
    let (cause, remedy) = match health::stacks_missing(profile).or(warnings.first().cloned()) {
        Some(Warning {
            message, remedy, ..
        }) => (format!("{cause}: {message}"), remedy),
        None => (cause, "give a profile of this program".into()),
    };
    InputError::new(Code::ForeignProfile, cause, remedy)
}

/// Takes the profile out of an upload, and refuses one that has anything else to plan.
fn only_profile(upload: &mut Upload) -> Result<Profile, InputError> {
    if upload.program.is_some() || !upload.objects.is_empty() || !upload.contextual.is_empty() {
        let cause = "a target goes with heap profiles, and not with objects, a program or a contextual profile";
        return Err(InputError::new(
            Code::MixedInputs,
            cause,
            "give only the profile, and its executable if it is raw",
        ));
    }
    let missing = || InputError::new(Code::NoProfile, "a target needs a heap profile", "give one");
    upload.profile.take().ok_or_else(missing)
}

/// The classic planner keeps neither to the growth budget nor to the cap on guards.
fn unbounded_plan(analysis: &HeapAnalysis) -> Option<Warning> {
    let HeapAnalysis {
        options,
        program,
        plan,
        ..
    } = analysis;
    let growth = plan.growth(program).bytes();
    let most_guards = plan
        .guards(program)
        .rows()
        .iter()
        .copied()
        .max()
        .unwrap_or(0);
    let is_within_limits = growth <= options.growth_budget(program)? && most_guards <= MOST_GUARDS;
    let message = format!(
        "the classic plan adds {growth} bytes of code, and up to {most_guards} guards to one function"
    );
    (!is_within_limits).then(|| {
        Warning::new(
            WarningCode::UnboundedPlan,
            message,
            "use the partition planner, which keeps to max_growth and to the cap on guards",
        )
    })
}

/// One for each reason, that of the dearest function first.
fn left_alone_warnings(functions: &[LeftAlone]) -> Vec<Warning> {
    const LONGEST_NAME: usize = 80;
    let mut warnings = Vec::new();
    let mut told = Vec::new();
    for &LeftAlone { reason, remedy, .. } in functions {
        if told.contains(&reason) {
            continue;
        }
        told.push(reason);
        let alike = functions.iter().filter(|other| other.reason == reason);
        let names = some_of(alike.map(|other| format!("{:.LONGEST_NAME$}", other.function)));
        warnings.push(Warning::new(
            WarningCode::LeftAlone,
            format!("each of these functions is left alone, because {reason}: {names}"),
            remedy,
        ));
    }
    warnings
}
