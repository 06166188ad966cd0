//! Plans for a heap profile, objects or a program, and replays the plan.

use super::graphs::{self, Stages};
use super::options::{Options, Planner, Recursion};
use super::progress::{Progress, StageTime};
use super::upload::Upload;
use crate::arena::Arena;
use crate::error::{Code, InputError, Warning};
use crate::plan::Plan;
use crate::planner::classic::{self, Pass, Trimmed};
use crate::planner::partition::MOST_FOLDED_VERSIONS;
use crate::planner::{MOST_VERSIONS, Planned, partition};
use crate::profile::{Profile, SampleId, health};
use crate::program::{Chains, ContextId, Derived, Program, from_profile};
use crate::replay::ledger::{self, Ledger};
use crate::replay::{Outcome, Replay, Score, replay};
use crate::thinlto;

pub struct HeapAnalysis {
    pub options: Options,
    pub profile: Option<Profile>,
    pub program: Program,
    pub plan: Plan,
    pub outcomes: Arena<ContextId, Outcome>,
    /// The outcomes of the profile's contexts that are not in the program.
    pub unplanned: Vec<(SampleId, Outcome)>,
    /// Empty unless [`Extras::graphs`] asked for them.
    pub stages: Stages,
}

impl HeapAnalysis {
    pub fn ledger(&self) -> Ledger {
        Ledger::new(
            &self.program,
            &self.outcomes,
            self.profile.as_ref(),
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
    pub warnings: Vec<Warning>,
    pub stage_times: Vec<StageTime>,
}

/// What to compute besides the plan and its score.
#[derive(Clone, Copy)]
pub struct Extras {
    pub other_planner: bool,
    pub graphs: bool,
}

pub fn analyze(
    upload: Upload,
    options: &Options,
    extras: Extras,
    progress: &Progress,
) -> Result<(HeapAnalysis, Findings), InputError> {
    let (profile, derived) = progress
        .stage("program", 40)
        .in_scope(|| derive_program(upload, options))?;
    let Derived {
        program,
        placements,
        mut warnings,
    } = derived;
    let chains = progress
        .stage("chains", 50)
        .in_scope(|| Chains::trace(&program, options.tail_call_depth));
    let needs = |planner| options.planner == planner || extras.other_planner;
    let needs_classic = needs(Planner::Classic) || extras.graphs;
    let trimmed = if needs_classic {
        classic::trim(&program, &chains, options.min_cold_percent)
    } else {
        Vec::new()
    };

    let mut stages = Stages::default();
    let judge = |planned: Planned| {
        let (faults, replay) = rayon::join(
            || planned.plan.check(&program),
            || replay(&program, &chains, &planned.plan),
        );
        assert_eq!(
            faults,
            Ok(()),
            "a plan that no compiler can build must never be served"
        );
        (replay, planned)
    };
    let run_classic = || {
        judge(plan_classic(
            &program,
            &chains,
            &trimmed,
            extras.graphs.then_some(&mut stages),
        ))
    };
    let run_partition = || {
        judge(partition::plan(&program, &chains, options.partition())(
            options.max_clones,
        ))
    };
    let (classic, partition) = rayon::join(
        || needs_classic.then(|| progress.stage("classic", 60).in_scope(run_classic)),
        || {
            needs(Planner::Partition)
                .then(|| progress.stage("partition", 61).in_scope(run_partition))
        },
    );
    let score =
        |result: &Option<(Replay, Planned)>| result.as_ref().map(|(replay, _)| replay.score);
    let (classic_score, partition_score) = (score(&classic), score(&partition));
    let served = if options.planner == Planner::Classic {
        classic
    } else {
        partition
    };
    let (
        Replay {
            score,
            mut outcomes,
        },
        Planned { plan, limited },
    ) = served.expect("the served planner always runs");
    if extras.graphs {
        stages.stages.push(
            progress
                .stage("graphs", 80)
                .in_scope(|| graphs::trace_plan(&chains, &trimmed, &plan)),
        );
    }

    sharpen_reasons(&mut outcomes, &program, profile.as_ref(), options, limited);
    let unplanned = profile
        .as_ref()
        .map(|profile| ledger::unplanned_outcomes(profile, &placements, options.thresholds()));
    warnings.extend(limited.then(limit_warning));
    let heap = HeapAnalysis {
        options: options.clone(),
        profile,
        program,
        plan,
        outcomes,
        unplanned: unplanned.unwrap_or_default(),
        stages,
    };
    let findings = Findings {
        score,
        classic: classic_score,
        partition: partition_score,
        warnings,
        stage_times: progress.times(),
    };
    Ok((heap, findings))
}

impl Options {
    pub fn partition(&self) -> partition::Settings {
        partition::Settings {
            fold_recursion: self.recursion == Recursion::Fold,
            min_cold_percent: self.min_cold_percent,
        }
    }
}

fn derive_program(
    upload: Upload,
    options: &Options,
) -> Result<(Option<Profile>, Derived), InputError> {
    let Upload {
        mut profile,
        program,
        objects,
        mut warnings,
        ..
    } = upload;
    let thresholds = options.thresholds();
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
        (None, Some(profile)) if objects.is_empty() => from_profile::derive(profile, thresholds),
        (None, profile) => {
            profile
                .iter_mut()
                .for_each(|profile| objects.name_functions(profile));
            thinlto::program::derive(objects, profile.as_ref(), thresholds)?
        }
    };
    warnings.extend(
        profile
            .iter()
            .flat_map(|profile| health::check(profile, thresholds)),
    );
    derived.warnings.splice(0..0, warnings);
    Ok((profile, derived))
}

fn plan_classic(
    program: &Program,
    chains: &Chains,
    trimmed: &[Trimmed],
    mut stages: Option<&mut Stages>,
) -> Planned {
    let planned = classic::plan(program, chains, trimmed, |pass, graph| {
        if let Some(stages) = &mut stages {
            stages
                .stages
                .push(graphs::capture_graph(chains, trimmed, graph));
            if pass == Pass::Build {
                stages.backedges = graph.backedges(&chains.graph);
            }
        }
    });
    stages.into_iter().for_each(|stages| {
        stages
            .stages
            .push(graphs::trace_plan(chains, trimmed, &planned.plan))
    });
    planned
}

/// Replay sees neither the options nor the profile, which can name a better reason for a miss.
fn sharpen_reasons(
    outcomes: &mut Arena<ContextId, Outcome>,
    program: &Program,
    profile: Option<&Profile>,
    options: &Options,
    limited: bool,
) {
    let only_folding_loses = !limited
        && options.planner == Planner::Partition
        && options.recursion == Recursion::Fold
        && options.max_clones.is_none();
    for (id, context) in program.contexts.iter() {
        let is_cut_short = || {
            profile
                .zip(context.sample)
                .is_some_and(|(profile, sample)| profile.is_cut_short(sample))
        };
        match outcomes[id] {
            Outcome::Recursion if !only_folding_loses => outcomes[id] = Outcome::Planner,
            Outcome::SharedChain if is_cut_short() => outcomes[id] = Outcome::StackCutShort,
            _ => {}
        }
    }
}

fn limit_warning() -> Warning {
    let message = format!(
        "an exact plan needs more than {MOST_VERSIONS} versions of a function, more than {MOST_FOLDED_VERSIONS} in a \
         folded cycle, or too much work; this one is as safe, but gives up some cold bytes"
    );
    Warning::new(
        "plan_limited",
        message,
        "set max_clones to choose how many clones those bytes are worth",
    )
}
