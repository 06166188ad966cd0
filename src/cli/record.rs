//! The flags of `coldcall record`, and what it prints. `crate::record` does the work.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use super::gate::OfRecording;
use super::terminal::{StatusLine, input_files, print_warnings, seconds};
use crate::analysis::{self, Extras, Options, Progress};
use crate::error::Fault;
use crate::error::text::printable;
use crate::formats::Limits;
use crate::record::{self, Glimpse, Settings};
use crate::views::Views;
use crate::views::text::size;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write the recording [default: the program's name, with .coldrec]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Stop watching after this time from the start. The program goes on
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    duration: Option<Duration>,
    /// Leave out this time at the start, such as that of loading
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    skip: Duration,
    #[command(flatten)]
    gate: OfRecording,
    /// The program, as it is usually run
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// All that it prints goes to stderr, since stdout is the program's. The program's failure outranks ours.
pub fn run(arguments: Arguments) -> super::Outcome {
    if arguments
        .duration
        .is_some_and(|duration| duration <= arguments.skip)
    {
        return Err(
            "--duration counts from the start, and ends before --skip does; raise it".into(),
        );
    }
    let program = Path::new(&arguments.command[0])
        .file_name()
        .unwrap_or_default();
    let status_line = StatusLine::new();
    let show = |Glimpse {
                    held,
                    idle,
                    touched,
                }| {
        let [held, idle, touched] = [held, idle, touched].map(size);
        status_line.show(&format!(
            "{held} held, {idle} of it idle; {touched} touched"
        ));
    };
    let settings = Settings {
        output: (arguments.output)
            .unwrap_or_else(|| Path::new(program).with_added_extension("coldrec")),
        skip: arguments.skip,
        duration: arguments.duration,
        show: &show,
    };
    let (status, ours) = record::run(&arguments.command, &settings, |recorded| {
        status_line.erase();
        let told = recorded.and_then(|()| tell(&settings.output, &arguments.gate));
        told.unwrap_or_else(|error| {
            // The terminal may be gone by now.
            let _ = writeln!(io::stderr(), "coldcall: {}", printable(&error.to_string()));
            ExitCode::FAILURE
        })
    })?;
    Ok(if status.success() {
        ours
    } else {
        record::exit_like(status)
    })
}

fn tell(output: &Path, gate: &OfRecording) -> Result<ExitCode, Fault> {
    let (options, progress) = (Options::default(), Progress::silent());
    let upload = analysis::read(
        &input_files([output.into()]),
        None,
        &options,
        Limits::local(),
        &progress,
    )?;
    let warnings = upload.warnings.clone();
    let extras = Extras {
        other_planner: false,
        graphs: false,
    };
    let (analysis, findings) = analysis::analyze(upload, &options, extras, &progress)?;
    let views = Views::new(analysis);
    let summary = views
        .heap_summary(&findings)
        .expect("a recording is a heap profile");
    // Whoever closed stderr still gets the recording and the exit status.
    let _ = print_warnings(&warnings).and_then(|()| {
        writeln!(
            io::stderr(),
            "coldcall: wrote {}",
            printable(&output.to_string_lossy())
        )?;
        let figures = summary.recording.iter();
        figures
            .into_iter()
            .try_for_each(|figures| write!(io::stderr(), "{figures}"))
    });
    Ok(gate.judge(Some(&summary)))
}
