//! Applies a compiler's decisions to a contextual profile.

use serde::{Deserialize, Serialize};

use super::Kind;
use super::progress::{Progress, StageTime};
use crate::ctxprof::{self, Effect, Tree};
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::formats::ctxprof::Inputs;

pub struct ContextualAnalysis {
    pub report: Report,
    /// `None` without decisions.
    pub before: Option<Tree>,
    pub after: Tree,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub kind: Kind,
    pub roots: usize,
    pub contexts_before: usize,
    pub contexts_after: usize,
    /// In the flat profile.
    pub functions: usize,
    pub decisions: Vec<Effect>,
    pub stages: Vec<StageTime>,
    pub warnings: Vec<Warning>,
}

const WRAPPING_REMEDY: &str = "LLVM's wrap in the same way, so profile a shorter run";

pub fn analyze(inputs: Inputs, progress: &Progress) -> Result<ContextualAnalysis, InputError> {
    let (file, decisions) = inputs.decisions.unwrap_or_default();
    let Some((_, mut tree)) = inputs.profile else {
        let remedy = "send the contextual profile that they apply to";
        return Err(InputError::new(
            Code::NoProfile,
            "there are decisions, but no profile",
            remedy,
        )
        .in_file(&file));
    };
    let contexts_before = tree.nodes.len();
    let before = (!decisions.is_empty()).then(|| tree.clone());
    let effects = progress
        .stage("inline", 50)
        .in_scope(|| ctxprof::apply(&mut tree, &decisions));
    let effects = effects.map_err(|error| error.in_file(&file))?;
    let flat = progress
        .stage("flatten", 80)
        .in_scope(|| ctxprof::flatten(&tree));

    let mut warnings = Vec::from_iter(decision_warnings(&effects));
    if let Some(first) = flat.wrapped.first() {
        let count = flat.wrapped.len();
        let message = format!(
            "flat counters passed 2^64 and wrapped in {count} of the functions, first in {first}"
        );
        warnings.push(Warning::new(
            WarningCode::SumWrapped,
            message,
            WRAPPING_REMEDY,
        ));
    }
    let report = Report {
        kind: Kind::Contextual,
        roots: tree.roots.len(),
        contexts_before,
        contexts_after: tree.nodes.len(),
        functions: flat.counters.len(),
        decisions: effects,
        stages: progress.times(),
        warnings,
    };
    Ok(ContextualAnalysis {
        report,
        before,
        after: tree,
    })
}

/// Something doubtful that a decision can do.
struct Doubt {
    code: WarningCode,
    applies: fn(&Effect) -> bool,
    /// Completes "3 of the decisions ...".
    what_they_did: &'static str,
    remedy: &'static str,
}

const DOUBTS: [Doubt; 3] = [
    Doubt {
        code: WarningCode::CountsLost,
        applies: |effect| effect.lost_contexts > 0,
        what_they_did: "discarded contexts, whose counts are lost",
        remedy: "to keep a call site's other targets, promote the callee before inlining it",
    },
    Doubt {
        code: WarningCode::SumWrapped,
        applies: |effect| effect.wrapped,
        what_they_did: "summed the entries of other targets past 2^64, so that they wrapped",
        remedy: WRAPPING_REMEDY,
    },
    Doubt {
        code: WarningCode::UnknownCaller,
        applies: |effect| effect.first_counter.is_none(),
        what_they_did: "named a caller that is not in the profile, and changed nothing",
        remedy: "if it did run, check its name: that of a static function is `<source file>;<name>`",
    },
];

fn decision_warnings(effects: &[Effect]) -> impl Iterator<Item = Warning> {
    DOUBTS.iter().filter_map(|doubt| {
        let first = ctxprof::position(effects.iter().position(doubt.applies)?);
        let count = effects
            .iter()
            .filter(|effect| (doubt.applies)(effect))
            .count();
        let message = format!(
            "{count} of the decisions {}, first {first}",
            doubt.what_they_did
        );
        Some(Warning::new(doubt.code, message, doubt.remedy))
    })
}
