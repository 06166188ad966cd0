//! `coldcall link`: links once, plans for the result, and links again with the plan in it.

mod given;
mod local;
mod server;
mod source;
mod test_mode;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::gate::{Baseline, Figures, Gate, TOO_LITTLE_HINTED};
use super::terminal::{StatusLine, print_warnings};
use super::{Fault, Outcome};
use crate::analysis::Options;
use crate::analysis::target::Linked;
use crate::formats::output::write_file;
use crate::native::allocator::{Allocator, Hinting, Supply};
use crate::native::link::{Link, LinkError, Scratch};
use local::LocalFiles;
use source::{PlanSource, Planned, Request};
use test_mode::TestMode;

#[derive(clap::Args)]
#[command(mut_arg("target", |flag| flag.hide(true).conflicts_with("command")))]
#[command(group(clap::ArgGroup::new("profile").required(true)))]
pub struct Arguments {
    // It comes first, since each later field takes its flags away.
    #[command(flatten)]
    given: given::GivenFlags,
    /// Heap profiles: raw ones with their instrumented executable, indexed or YAML
    #[arg(value_name = "FILE", group = "profile")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// Link in the functions that act on the hints [default: the program's own __hot_cold_t overloads]
    #[arg(
        long,
        value_enum,
        value_name = "NAME",
        conflicts_with = "clone_everything"
    )]
    allocator: Option<Allocator>,
    /// The value of the cold hint. TCMalloc takes only 0 as cold
    #[arg(long, value_name = "N", default_value_t = 0)]
    cold_hint: u8,
    /// What to do if anything fails but the link command itself
    #[arg(long, value_enum, default_value_t = OnError::Fail)]
    on_error: OnError,
    /// Write the plan as JSON
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    plan: Option<PathBuf>,
    /// Write the report as JSON: the ledger, the promise and the functions that were left alone
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    report: Option<PathBuf>,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    server: server::Arguments,
    #[command(flatten)]
    test_mode: TestMode,
    /// The compiler driver's link command
    #[arg(last = true, required = true, value_name = "LINK COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OnError {
    /// Write no output, and exit with 1
    Fail,
    /// Warn, and deliver what the link command alone gives
    Plain,
}

/// How a link with a profile ended, if it did not fail. Only `Planned` has written the output.
enum Delivery {
    Planned(Box<Planned>),
    /// With a sentence for each gate that failed.
    Withheld(Box<Planned>, Vec<String>),
    /// The reason completes "linked plainly, because ...".
    Plain(String),
}

pub fn run(arguments: Arguments) -> Outcome {
    arguments
        .server
        .refuse_if_unused(&arguments.given, &arguments.gate);
    let link = Link::new(arguments.command.clone());
    match link.nothing_to_rewrite() {
        Some(reason) => return link_plainly(&link, reason),
        None if arguments.test_mode.clone_everything => {
            return exit_code(arguments.test_mode.run(&link));
        }
        None => {}
    }
    match link_with_plan(&link, &arguments) {
        Ok(Delivery::Planned(planned)) => {
            tell(&planned, &arguments)?;
            if let Some(address) = planned.address {
                eprintln!("The dashboard shows this link at {address}");
            }
            Ok(ExitCode::SUCCESS)
        }
        Ok(Delivery::Withheld(planned, shortfalls)) => {
            tell(&planned, &arguments)?;
            Ok(withhold(&link, &shortfalls))
        }
        Ok(Delivery::Plain(reason)) if arguments.gate.is_set() => Ok(withhold(
            &link,
            &[format!("no gate can be met, because {reason}")],
        )),
        Ok(Delivery::Plain(reason)) => link_plainly(&link, &reason),
        Err(fault) => match fault.downcast_ref::<LinkError>() {
            Some(LinkError::Linker(failure)) => Ok(failure.pass_on().into()),
            _ if arguments.on_error == OnError::Plain => {
                link_plainly(&link, &format!("of this error: {fault}"))
            }
            _ => Err(fault),
        },
    }
}

impl Arguments {
    fn plan_source(&self) -> Box<dyn PlanSource + '_> {
        if self.files.is_empty() {
            return Box::new(server::Server::new(&self.server, &self.given));
        }
        Box::new(LocalFiles::read(&self.files))
    }

    /// Call it before a server gets this link's job, which must not be its own baseline.
    fn find_baseline(&self) -> Result<Option<Baseline>, Fault> {
        self.server.find_baseline(&self.gate)
    }
}

fn link_plainly(link: &Link, reason: &str) -> Outcome {
    let linked = link.plain();
    exit_code(linked.map(|()| eprintln!("coldcall: linked plainly, because {reason}")))
}

fn withhold(link: &Link, shortfalls: &[String]) -> ExitCode {
    for shortfall in shortfalls {
        eprintln!(
            "coldcall: {} was not written: {shortfall}",
            link.output_name()
        );
    }
    TOO_LITTLE_HINTED.into()
}

fn exit_code(linked: Result<(), LinkError>) -> Outcome {
    match linked {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(LinkError::Linker(failure)) => Ok(failure.pass_on().into()),
        Err(LinkError::Input(error)) => Err(error.into()),
    }
}

fn link_with_plan(link: &Link, arguments: &Arguments) -> Result<Delivery, Fault> {
    let name = link.output_name();
    let options = Options {
        target: Some(name.clone()),
        ..arguments.options.clone()
    };
    options.validate()?;
    let status = StatusLine::new();
    let scratch = Scratch::new()?;
    let mut source = arguments.plan_source();

    status.show("first link");
    let first = link.first(Hinting::first_link_additions(arguments.allocator), &scratch)?;
    let target = first.read_target()?;
    let debug_info = first.read_debug_info(&target)?;
    let hinting = Hinting::new(arguments.allocator, &first, &target);

    let baseline = arguments.find_baseline()?;
    let request = Request {
        linked: Linked {
            target: &target,
            debug_info: &debug_info,
            allocators: &hinting.functions,
            hazards: &|address| first.hazards(&target, address),
            warnings: hinting.warning.as_slice(),
        },
        target_path: &first.target_path,
        options: &options,
        wants_plan: arguments.plan.is_some(),
        wants_report: arguments.report.is_some(),
        status: &status,
    };
    let Some(planned) = source.plan(request)?.map(Box::new) else {
        return Ok(Delivery::Plain(format!(
            "the profile does not describe {name}"
        )));
    };
    let allocator = match hinting.supply {
        Supply::Program => Vec::new(),
        Supply::Source(source) => source.build(&first, arguments.cold_hint)?,
        Supply::Pointless(reason) => return Ok(Delivery::Plain(reason)),
        Supply::Refused(error) => return Err(error.in_file(&name).into()),
    };
    let shortfalls = arguments
        .gate
        .shortfalls(Figures::from(&planned.summary), baseline);
    if !shortfalls.is_empty() {
        return Ok(Delivery::Withheld(planned, shortfalls));
    }

    status.show("second link");
    first.finish(
        &target,
        &debug_info,
        &planned.edits,
        arguments.cold_hint,
        &allocator,
    )?;
    source.note_delivery();
    Ok(Delivery::Planned(planned))
}

/// Everything goes to stderr, since stdout is the linker's.
fn tell(planned: &Planned, arguments: &Arguments) -> Result<(), Fault> {
    for (path, json) in [
        (&arguments.plan, &planned.plan),
        (&arguments.report, &planned.report),
    ] {
        if let Some(path) = path {
            write_file(path, |out| Ok(out.write_all(json)?))?;
        }
    }
    print_warnings(&planned.summary.warnings)?;
    Ok(write!(io::stderr(), "coldcall: {}", planned.summary)?)
}
