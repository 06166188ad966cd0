//! The stored form of a heap analysis. The order of its columns changes only with the version.

use std::io;

use super::columns::{Reader, Writer, damaged};
use super::numbers::{Numbered, alloc_type, site, site_number};
use super::{profile, program};
use crate::analysis::graphs::{Node, STAGES, Stage, Stages};
use crate::analysis::{HeapAnalysis, Options, classify};
use crate::plan::Plan;
use crate::profile::SampleId;
use crate::program::{ContextId, End, Origin};
use crate::replay::Outcome;

/// The first column, which is empty without a profile. It can be made beside the others.
pub fn encode_profile(analysis: &HeapAnalysis, out: &mut Writer) -> io::Result<()> {
    out.bytes(
        &analysis
            .profile
            .as_ref()
            .map(profile::encode)
            .unwrap_or_default(),
    )
}

pub fn encode_rest(analysis: &HeapAnalysis, out: &mut Writer) -> io::Result<()> {
    out.bytes(&serde_json::to_vec(&analysis.options)?)?;
    program::encode(&analysis.program, out)?;
    encode_plan(&analysis.plan, out)?;
    out.rows(analysis.outcomes.rows(), |outcome| [outcome.number()])?;
    out.rows(&analysis.unplanned, |(sample, outcome)| {
        [sample.0, outcome.number()]
    })?;
    encode_stages(&analysis.stages, out)?;
    if analysis.program.origin == Origin::Target {
        program::encode_target(&analysis.program, out)?;
    }
    program::encode_unhintable(&analysis.program, out)
}

pub fn decode(from: &mut Reader) -> io::Result<HeapAnalysis> {
    let profile = match from.bytes()? {
        [] => None,
        bytes => Some(profile::decode(bytes).map_err(damaged)?),
    };
    let options: Options = serde_json::from_slice(from.bytes()?)?;
    let mut program = program::decode(from)?;
    program.origin = match (&profile, program.modules.is_empty()) {
        (_, false) => Origin::Objects,
        (Some(_), true) => Origin::Profile,
        (None, true) => Origin::Json,
    };
    Ok(HeapAnalysis {
        classification: classify::by_settled_options(profile.as_ref(), &options).0,
        options,
        profile,
        program,
        plan: decode_plan(from)?,
        outcomes: from
            .checked_rows(|[outcome]| Outcome::decode(outcome))?
            .into(),
        unplanned: from
            .checked_rows(|[sample, outcome]| Ok((SampleId(sample), Outcome::decode(outcome)?)))?,
        stages: decode_stages(from)?,
    })
}

fn encode_plan(plan: &Plan, out: &mut Writer) -> io::Result<()> {
    out.rows(plan.versions.rows(), |&count| [count])?;
    out.lists(&plan.targets, |&target| [target])?;
    out.lists(&plan.hints, |hint| [hint.number()])
}

fn decode_plan(from: &mut Reader) -> io::Result<Plan> {
    Ok(Plan {
        versions: from.rows(|[count]| count)?.into(),
        targets: from.lists(|[target]| target)?,
        hints: from.lists(|[hint]| alloc_type(hint))?,
    })
}

fn encode_stages(stages: &Stages, out: &mut Writer) -> io::Result<()> {
    out.rows(&stages.backedges, |&(caller, callee)| {
        [site_number(caller), site_number(callee)]
    })?;
    for stage in &stages.stages {
        out.lists(&stage.paths, |node| [site_number(node.site), node.copy])?;
        out.lists(&stage.contexts, |context| [context.0])?;
        out.rows(stage.ends.rows(), |end| [end.number()])?;
        out.rows(stage.hints.rows(), |hint| [hint.number()])?;
    }
    Ok(())
}

fn decode_stages(from: &mut Reader) -> io::Result<Stages> {
    let backedges = from.rows(|[caller, callee]| (site(caller), site(callee)))?;
    let mut stages = Vec::new();
    for _ in STAGES {
        stages.push(Stage {
            paths: from.lists(|[number, copy]| Node {
                site: site(number),
                copy,
            })?,
            contexts: from.lists(|[context]| ContextId(context))?,
            ends: from.checked_rows(|[end]| End::decode(end))?.into(),
            hints: from.rows(|[hint]| alloc_type(hint))?.into(),
        });
    }
    Ok(Stages { stages, backedges })
}
