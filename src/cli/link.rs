//! `coldcall link`: links once, plans for the result, and links again with the plan in it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::terminal::{StatusLine, input_files, print_warnings};
use super::test_mode::TestMode;
use crate::analysis::target::{self, Linked, TargetAnalysis};
use crate::analysis::{Analysis, Extras, Options, Progress, upload};
use crate::error::{Code, Error, InputError};
use crate::formats::Limits;
use crate::formats::output::write_file;
use crate::native::allocator::{Allocator, Hinting, Supply};
use crate::native::link::{Link, LinkError, Scratch};
use crate::views::Views;

#[derive(clap::Args)]
#[command(mut_arg("target", |flag| flag.hide(true).conflicts_with("command")))]
pub struct Arguments {
    /// Heap profiles: raw ones with their instrumented executable, indexed or YAML
    #[arg(
        value_name = "FILE",
        required_unless_present = "clone_everything",
        conflicts_with = "clone_everything"
    )]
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

/// How a link with a profile ended, if it did not fail.
enum Delivery {
    Planned(Box<TargetAnalysis>),
    /// Nothing was written yet. The reason completes "linked plainly, because ...".
    Plain(String),
}

pub fn run(arguments: Arguments) -> super::Outcome {
    let link = Link::new(arguments.command.clone());
    let delivery = match link.nothing_to_rewrite() {
        Some(reason) => Ok(Delivery::Plain(reason.into())),
        None if arguments.test_mode.clone_everything => {
            return exit_code(arguments.test_mode.run(&link));
        }
        None => link_with_plan(&link, &arguments),
    };
    let reason = match delivery {
        Ok(Delivery::Planned(planned)) => return tell(*planned, &arguments),
        Ok(Delivery::Plain(reason)) => reason,
        Err(LinkError::Input(error)) if arguments.on_error == OnError::Plain => {
            format!("of this error: {error}")
        }
        Err(error) => return exit_code(Err(error)),
    };
    exit_code(
        link.plain()
            .map(|()| eprintln!("coldcall: linked plainly, because {reason}")),
    )
}

fn exit_code(linked: Result<(), LinkError>) -> super::Outcome {
    match linked {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(LinkError::Linker(failure)) => Ok(failure.pass_on().into()),
        Err(LinkError::Input(error)) => Err(error.into()),
    }
}

fn link_with_plan(link: &Link, arguments: &Arguments) -> Result<Delivery, LinkError> {
    let options = Options {
        target: Some(link.output_name()),
        ..arguments.options.clone()
    };
    options.validate()?;
    let status = StatusLine::new();
    let progress = Progress::new({
        let status = status.clone();
        move |stage, _| status.show(&format!("planning: {stage}"))
    });

    status.show("first link");
    let scratch = Scratch::new()?;
    let additions = Hinting::first_link_additions(arguments.allocator);
    let files = input_files(arguments.files.iter().cloned());
    let (first, upload) = std::thread::scope(|scope| {
        let reading = scope.spawn(|| upload::read(&files, Limits::default()));
        (
            link.first(additions, &scratch),
            reading.join().expect("readers do not panic"),
        )
    });
    // The user's own error comes before any of ours.
    let first = first?;
    let upload = upload.map_err(unreadable_profile)?;

    let target = first.read_target()?;
    let debug_info = first.read_debug_info(&target)?;
    let hinting = Hinting::new(arguments.allocator, &first, &target);
    let linked = Linked {
        target: &target,
        debug_info: &debug_info,
        allocators: &hinting.functions,
        hazards: &|address| first.hazards(&target, address),
    };
    let extras = Extras {
        other_planner: arguments.report.is_some(),
        graphs: false,
    };
    let Some(mut planned) = target::analyze(linked, upload, &options, extras, &progress)? else {
        return Ok(Delivery::Plain(format!(
            "the profile does not describe {}",
            link.output_name()
        )));
    };
    let allocator = match hinting.supply {
        Supply::Program => Vec::new(),
        Supply::Source(source) => source.build(&first, arguments.cold_hint)?,
        Supply::Pointless(reason) => return Ok(Delivery::Plain(reason)),
        Supply::Refused(error) => return Err(error.in_file(&link.output_name()).into()),
    };
    planned.findings.warnings.extend(hinting.warning);

    status.show("second link");
    first.finish(
        &target,
        &debug_info,
        &planned.edits,
        arguments.cold_hint,
        &allocator,
    )?;
    Ok(Delivery::Planned(Box::new(planned)))
}

fn unreadable_profile(error: Error) -> InputError {
    match error {
        Error::Input(error) => error,
        Error::Io(error) => InputError::new(Code::Unreadable, error.to_string(), "check the path"),
    }
}

/// Everything goes to stderr, since stdout is the linker's.
fn tell(planned: TargetAnalysis, arguments: &Arguments) -> super::Outcome {
    let findings = planned.findings;
    let views = Views::new(Analysis::Heap(Box::new(planned.analysis)));
    if let Some(path) = &arguments.plan {
        write_file(path, |out| views.write_plan(out))?;
    }
    if let Some(path) = &arguments.report {
        write_file(path, |out| views.write_report(&findings, out))?;
    }
    print_warnings(&findings.warnings)?;
    write!(io::stderr(), "coldcall: {}", views.summary(&findings))?;
    Ok(ExitCode::SUCCESS)
}
