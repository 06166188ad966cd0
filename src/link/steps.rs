//! The steps of a link, in order. Each is a tracing span, which `--timings` prints.

use std::path::Path;

use super::Settings;
use super::source::{Account, Answer, PlanSource, Planned, Purpose, Request};
use crate::analysis::target::Linked;
use crate::analysis::{Options, Progress};
use crate::error::{Fault, InputError};
use crate::formats::output::write_file;
use crate::gate::{Figures, Gate};
use crate::native::allocator::{Hinting, Supply};
use crate::native::linker::{Link, LinkError, Runtime, Scratch};

/// Only `Delivered` has written the output.
pub enum Outcome {
    Delivered(Box<Planned>),
    Withheld(Box<Planned>, Vec<String>),
    /// The reason completes "linked plainly, because ...".
    NothingToDo(String),
}

pub fn link_with_plan(
    link: &Link,
    source: &mut dyn PlanSource,
    settings: &Settings,
    progress: &Progress,
) -> Result<Outcome, Fault> {
    let name = link.output_name();
    let options = Options {
        target: Some(name.clone()),
        ..settings.options.clone()
    };
    options.validate()?;
    source.check()?;
    let scratch = Scratch::new()?;

    let step = progress.stage("first link", 0).entered();
    let purpose = source.purpose();
    let additions = Hinting::first_link_additions(settings.allocator, purpose == Purpose::Hints);
    let first = link
        .first(additions, &scratch)
        .map_err(LinkError::into_fault)?;
    step.exit();

    let step = progress.stage("read the target", 25).entered();
    let target = first.read_target()?;
    let debug_info = first.read_debug_info(&target)?;
    let hinting = match purpose {
        Purpose::Recording => Hinting::for_recording(&first, &target),
        _ => Hinting::new(settings.allocator, &first, &target),
    };
    step.exit();

    let step = progress.stage("plan", 30).entered();
    // Before a server gets this link's job, which must not be its own baseline.
    let gate = settings.gate.map(|gate| gate()).transpose()?;
    let request = Request {
        linked: Linked {
            target: &target,
            debug_info: &debug_info,
            allocators: &hinting.functions,
            hazards: &|address| hinting.hazards(&first, &target, address),
            warnings: &hinting.warnings,
        },
        target_path: &first.target_path,
        options: &options,
        wants_plan: settings.plan.is_some(),
        wants_report: settings.report.is_some(),
    };
    let mut planned = match source.plan(request)? {
        Answer::Planned(planned) => planned,
        Answer::Undescribed(error) if settings.expects_match => return Err(error.into()),
        Answer::Undescribed(error) => return Ok(Outcome::NothingToDo(error.cause)),
    };
    step.exit();

    let step = progress.stage("build the allocator", 55).entered();
    let runtime = match &hinting.supply {
        _ if purpose == Purpose::OnlyClones => Runtime::default(),
        Supply::Program => Runtime::default(),
        Supply::Source(source) => source.build(&first, settings.cold_hint)?,
        Supply::Pointless(reason) => return Ok(Outcome::NothingToDo(reason.clone())),
        Supply::Refused(error) => return Err(error.clone().in_file(&name).into()),
    };
    step.exit();

    let shortfalls = shortfalls(gate, &planned);
    if !shortfalls.is_empty() {
        planned.remarks.extend(source.note_shortfalls(&shortfalls));
        write_results(&planned, settings)?;
        return Ok(Outcome::Withheld(planned, shortfalls));
    }

    let make_output = || {
        let step = progress.stage("rewrite the objects", 60).entered();
        let edits = &planned.edits;
        let rewritten = first.rewrite(&target, &debug_info, edits, settings.cold_hint, &runtime)?;
        step.exit();

        let step = progress.stage("second link", 70).entered();
        let second = rewritten.link()?;
        step.exit();

        let _step = progress.stage("read back", 90).entered();
        second.read_back()?;
        Ok::<_, InputError>(second)
    };
    let link_plainly = || {
        let _step = progress.stage("plain link, meanwhile", 91).entered();
        link.plain_aside()
    };
    let (second, plain) = side_by_side(make_output, link_plainly);
    let plain = plain.map_err(LinkError::into_fault)?;
    let second = second?;
    if let Some(symbol) = second.first_hidden(&runtime.exports)? {
        return Ok(Outcome::NothingToDo(format!(
            "the link hides {symbol}, so a shared library could pass a cold block to the allocator; \
             list these as global in its version script: {}",
            runtime.exports.join("; ")
        )));
    }

    let step = progress.stage("compare with the plain link", 95).entered();
    second.compare_with(&plain)?;
    step.exit();

    let _step = progress.stage("deliver", 99).entered();
    // The output comes last, so that a link which fails in any way leaves none.
    write_results(&planned, settings)?;
    second.deliver(&plain)?;
    planned
        .remarks
        .extend(source.note_delivery(Path::new(&name)));
    Ok(Outcome::Delivered(planned))
}

/// The second only waits for a process, so it gets a thread of its own, and none of rayon's.
fn side_by_side<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (
            first(),
            second.join().expect("running a command does not panic"),
        )
    })
}

fn shortfalls(gate: Option<Gate>, planned: &Planned) -> Vec<String> {
    let figures = match &planned.account {
        Account::Profile(summary) => Figures::from(&**summary),
        Account::Test(_) | Account::Recordable(_) => Figures::default(),
    };
    gate.map_or(Vec::new(), |gate| gate.shortfalls(figures))
}

fn write_results(planned: &Planned, settings: &Settings) -> Result<(), Fault> {
    for (path, json) in [
        (&settings.plan, &planned.plan),
        (&settings.report, &planned.report),
    ] {
        if let Some(path) = path {
            write_file(path, |out| Ok(out.write_all(json)?))?;
        }
    }
    Ok(())
}
