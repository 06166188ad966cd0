//! The flags of `coldcall link`, and what it prints. `crate::link` does the work.

mod given;
mod server;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::Outcome;
use super::gate::{self, TOO_LITTLE_HINTED};
use super::terminal::{StatusLine, input_files, print_warnings};
use crate::analysis::{Options, Progress};
use crate::error::text::printable;
use crate::link::{
    self, Account, CloneEverything, Ending, LocalFiles, OnError, PlanSource, Planned, Recordable,
    Settings,
};
use crate::native::allocator::Allocator;
use crate::native::linker::Link;

#[derive(clap::Args)]
#[command(mut_arg("target", |flag| flag.hide(true).conflicts_with("command")))]
#[command(group(clap::ArgGroup::new("profile").required(true)))]
pub struct Arguments {
    // It comes first, since each later field takes its flags away.
    #[command(flatten)]
    given: given::GivenFlags,
    /// Recordings, or MemProf's profiles: raw ones with their instrumented executable, indexed or YAML
    #[arg(value_name = "FILE", group = "profile")]
    files: Vec<PathBuf>,
    /// Use no profile, and only add what `coldcall record` needs where the allocator is linked in
    #[arg(long, group = "profile", conflicts_with_all = ["plan", "report", "allocator"])]
    recordable: bool,
    #[command(flatten)]
    options: Options,
    /// What acts on the hints [default: the program's __hot_cold_t overloads if it has them, or else the cold heap]
    #[arg(long, value_enum, value_name = "NAME")]
    allocator: Option<Allocator>,
    /// The value of the cold hint. TCMalloc takes only 0 as cold
    #[arg(long, value_name = "N", default_value_t = 0)]
    cold_hint: u8,
    /// What to do if anything fails but the link command itself
    #[arg(long, value_enum, default_value_t = OnError::Fail)]
    on_error: OnError,
    /// Fail if the profile does not describe this output, in place of linking it plainly
    #[arg(long)]
    expect_match: bool,
    /// Write the plan as JSON
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    plan: Option<PathBuf>,
    /// Write the report as JSON: the ledger, the promise and the functions that were left alone
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    report: Option<PathBuf>,
    /// Print how long each step of the link took
    #[arg(long, help_heading = "Outputs")]
    timings: bool,
    #[command(flatten)]
    gate: gate::Arguments,
    #[command(flatten)]
    server: server::Arguments,
    #[command(flatten)]
    test_mode: TestMode,
    /// The compiler driver's link command
    #[arg(last = true, required = true, value_name = "LINK COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Testing coldcall on a program, without a profile")]
struct TestMode {
    /// Clone every function that seems safe, and send every direct call to the clones
    #[arg(long, group = "profile", conflicts_with_all = ["plan", "report"])]
    clone_everything: bool,
    /// Also guard each of them, for this many indirect calls near it
    #[arg(long, value_name = "N", requires = "clone_everything")]
    guard_everything: Option<usize>,
    /// Also hint every allocation in a clone, with this value
    #[arg(long, value_name = "HINT", requires = "clone_everything")]
    hint_everything: Option<u8>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { server, gate, .. } = &arguments;
    server.refuse_if_unused(&arguments.given, gate);
    let find_gate = || server.find_gate(gate);
    let settings = Settings {
        options: arguments.options.clone(),
        allocator: arguments.allocator,
        cold_hint: (arguments.test_mode.hint_everything).unwrap_or(arguments.cold_hint),
        on_error: arguments.on_error,
        expects_match: arguments.expect_match,
        plan: arguments.plan.clone(),
        report: arguments.report.clone(),
        gate: gate.is_set().then_some(&find_gate),
    };
    let link = Link::new(arguments.command.clone());

    let status = StatusLine::new();
    let shown = status.clone();
    let progress = Progress::new(move |step, _| shown.show(step));
    let ending = link::run(&link, &mut *arguments.plan_source(), &settings, &progress);
    status.erase();
    if arguments.timings {
        for time in progress.times() {
            eprintln!("coldcall: {time}");
        }
    }
    Ok(tell(ending?, &link)?)
}

impl Arguments {
    fn plan_source(&self) -> Box<dyn PlanSource + '_> {
        if self.recordable {
            Box::new(Recordable)
        } else if self.test_mode.clone_everything {
            Box::new(CloneEverything {
                guards_each: self.test_mode.guard_everything.unwrap_or(0),
                hints: self.test_mode.hint_everything.is_some(),
            })
        } else if self.files.is_empty() {
            Box::new(server::Server::new(&self.server, &self.given))
        } else {
            Box::new(LocalFiles::read(input_files(self.files.clone())))
        }
    }
}

/// Everything goes to stderr, since stdout is the linker's.
fn tell(ending: Ending, link: &Link) -> io::Result<ExitCode> {
    match ending {
        Ending::Delivered(planned) => {
            print_account(&planned)?;
            print_remarks(&planned);
            Ok(ExitCode::SUCCESS)
        }
        Ending::Plain(reason) => {
            eprintln!("coldcall: linked plainly, because {}", printable(&reason));
            Ok(ExitCode::SUCCESS)
        }
        Ending::Withheld(planned, shortfalls) => {
            if let Some(planned) = &planned {
                print_account(planned)?;
            }
            let output = link.output_name();
            for shortfall in shortfalls {
                eprintln!(
                    "coldcall: {output} was not written: {}",
                    printable(&shortfall)
                );
            }
            if let Some(planned) = &planned {
                print_remarks(planned);
            }
            Ok(TOO_LITTLE_HINTED.into())
        }
        Ending::LinkerFailed(failure) => Ok(failure.pass_on().into()),
    }
}

fn print_remarks(planned: &Planned) {
    for remark in &planned.remarks {
        eprintln!("{}", printable(remark));
    }
}

fn print_account(planned: &Planned) -> io::Result<()> {
    match &planned.account {
        Account::Profile(summary) => {
            print_warnings(&summary.warnings)?;
            write!(io::stderr(), "coldcall: {summary}")?;
            print_warnings(summary.nothing_hinted().as_slice())
        }
        Account::Test(census) => {
            write!(io::stderr(), "coldcall: {census}")?;
            print_warnings(&census.warnings)
        }
        Account::Recordable(warnings) if warnings.is_empty() => {
            writeln!(io::stderr(), "coldcall: the program can be recorded")
        }
        Account::Recordable(warnings) => {
            writeln!(
                io::stderr(),
                "coldcall: only a part of the program's memory can be recorded"
            )?;
            print_warnings(warnings)
        }
    }
}
