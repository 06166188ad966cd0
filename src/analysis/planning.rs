//! Runs the planners on a program, and has replay judge each plan.

use super::graphs::{self, Stages};
use super::options::{Options, Planner};
use super::progress::Progress;
use crate::error::{Warning, WarningCode};
use crate::plan::Plan;
use crate::plan::document::Named;
use crate::planner::classic::{self, Pass, Trimmed};
use crate::planner::partition::{self, MOST_FOLDED_VERSIONS};
use crate::planner::{MOST_VERSIONS, Planned};
use crate::program::{self, Chains, Program};
use crate::replay::{self, Checker, Replay, Score};

/// What to compute besides the plan and its score.
#[derive(Clone, Copy)]
pub struct Extras {
    pub other_planner: bool,
    pub graphs: bool,
}

pub struct Judged {
    pub planned: Planned,
    pub replay: Replay,
}

pub struct Planning {
    /// The plan of the planner that the options name.
    pub served: Judged,
    /// `None` for a planner that was not run.
    pub classic: Option<Score>,
    pub partition: Option<Score>,
    pub chains: Chains,
    pub stages: Stages,
    pub warnings: Vec<Warning>,
}

pub fn plan(program: &Program, options: &Options, extras: Extras, progress: &Progress) -> Planning {
    let trace = || Chains::trace(program, options.tail_call_depth);
    let chains = progress.stage("chains", 50).in_scope(trace);
    // The graphs are the classic planner's, whichever plan is served.
    let needs_classic =
        options.planner == Planner::Classic || extras.other_planner || extras.graphs;
    let needs_partition = options.planner == Planner::Partition || extras.other_planner;
    let trimmed = if needs_classic {
        classic::trim(program, &chains, options.min_cold_percent)
    } else {
        Vec::new()
    };

    let mut stages = Stages::default();
    let run_classic = || {
        let _stage = progress.stage("classic", 60).entered();
        plan_classic(
            program,
            &chains,
            &trimmed,
            extras.graphs.then_some(&mut stages),
        )
    };
    let run_partition = || {
        let _stage = progress.stage("partition", 61).entered();
        let planner = partition::Planner::new(program, &chains, options.partition());
        planner.plan(options.budget(program))
    };
    let run_planners = || {
        rayon::join(
            || needs_classic.then(run_classic),
            || needs_partition.then(run_partition),
        )
    };
    // A planner keeps little more than one thread busy, so replay looks for its chains meanwhile.
    let ((classic, partition), checker) = rayon::join(run_planners, || {
        Checker::new(program, options.tail_call_depth)
    });
    let (classic, partition) = progress.stage("replay", 75).in_scope(|| {
        let judged = |planned| judge(program, &checker, planned);
        (classic.map(judged), partition.map(judged))
    });

    let classic_score = classic.as_ref().map(|judged| judged.replay.score);
    let partition_score = partition.as_ref().map(|judged| judged.replay.score);
    let served = match options.planner {
        Planner::Classic => classic,
        Planner::Partition => partition,
    };
    let served = served.expect("the served planner always runs");
    if extras.graphs {
        let _stage = progress.stage("graphs", 80).entered();
        stages
            .stages
            .push(graphs::trace_plan(&chains, &trimmed, &served.planned.plan));
    }
    let warnings = [
        plan_limited(&served.planned, options),
        search_limited(&chains, &checker),
    ];
    Planning {
        served,
        classic: classic_score,
        partition: partition_score,
        chains,
        stages,
        warnings: warnings.into_iter().flatten().collect(),
    }
}

/// The plan that the options ask for, and nothing else.
pub(super) fn plan_only(program: &Program, chains: &Chains, options: &Options) -> Plan {
    let planned = match options.planner {
        Planner::Classic => {
            let trimmed = classic::trim(program, chains, options.min_cold_percent);
            plan_classic(program, chains, &trimmed, None)
        }
        Planner::Partition => {
            let planner = partition::Planner::new(program, chains, options.partition());
            planner.plan(options.budget(program))
        }
    };
    planned.plan
}

fn plan_classic(
    program: &Program,
    chains: &Chains,
    trimmed: &[Trimmed],
    stages: Option<&mut Stages>,
) -> Planned {
    let Some(stages) = stages else {
        return classic::plan(program, chains, trimmed, |_, _| {});
    };
    let planned = classic::plan(program, chains, trimmed, |pass, graph| {
        stages
            .stages
            .push(graphs::capture_graph(chains, trimmed, graph));
        if pass == Pass::Build {
            stages.backedges = graph.backedges(&chains.graph);
        }
    });
    stages
        .stages
        .push(graphs::trace_plan(chains, trimmed, &planned.plan));
    planned
}

fn judge(program: &Program, checker: &Checker, planned: Planned) -> Judged {
    let (validity, replay) = rayon::join(
        || Named::new(program, &planned.plan).document().validate(),
        || checker.replay(&planned.plan),
    );
    assert_eq!(
        validity,
        Ok(()),
        "a plan that no compiler can build must never be served"
    );
    Judged { planned, replay }
}

fn plan_limited(planned: &Planned, options: &Options) -> Option<Warning> {
    let message = format!(
        "an exact plan needs more than {MOST_VERSIONS} versions of a function, more than {MOST_FOLDED_VERSIONS} in a \
         folded cycle, or too much work; this one is as safe, but gives up some cold bytes"
    );
    let remedy = match (options.planner, options.max_clones) {
        (Planner::Classic, _) => {
            "use the partition planner, whose max_clones chooses how many clones those bytes are worth"
        }
        (Planner::Partition, None) => {
            "set max_clones to choose how many clones those bytes are worth"
        }
        (Planner::Partition, Some(_)) => "part cold and notcold uses nearer to their allocations",
    };
    planned
        .limited
        .then(|| Warning::new(WarningCode::PlanLimited, message, remedy))
}

fn search_limited(chains: &Chains, checker: &Checker) -> Option<Warning> {
    let (unplanned, unchecked) = (chains.unfinished_contexts, checker.unfinished_contexts());
    let message = format!(
        "{unplanned} contexts fit more chains of calls than the planners follow ({}), and \
         {unchecked} more than replay follows ({}); the worst is assumed of the other chains, which may cost cold bytes",
        program::MOST_CHAINS,
        replay::MOST_CHAINS,
    );
    let remedy =
        "give different calls different lines or columns, so that their frames tell them apart";
    (unplanned + unchecked > 0).then(|| Warning::new(WarningCode::SearchLimited, message, remedy))
}
