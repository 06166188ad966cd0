//! Plans for a link on a server, with the profile of one of its jobs.
//!
//! The link's job is pending until the link says what became of it, so a link that is killed, or still running, is
//! never another's baseline. It stays if it shipped or failed a gate. Otherwise it shows nothing, and is deleted.

use std::path::Path;
use std::time::Duration;

use clap::error::ErrorKind;
use rayon::prelude::*;
use reqwest::Method;

use super::given::GivenFlags;
use crate::analysis::target::Linked;
use crate::analysis::upload::build_id;
use crate::api::{parse_label, to_query, wire};
use crate::cli::gate;
use crate::cli::remote::client::{self, Client, send};
use crate::cli::remote::{block_on, jobs, upload};
use crate::cli::terminal::input_files;
use crate::error::Fault;
use crate::error::{Code, InputError};
use crate::formats::output::{write_file, write_json};
use crate::formats::{InputFile, Limits};
use crate::gate::Gate;
use crate::jobs::{JobId, State};
use crate::link::{Account, Answer, PlanSource, Planned, Request};
use crate::native::facts::LinkFacts;

const FACTS_FILE: &str = "coldcall-link.json";

#[derive(clap::Args)]
#[group(id = "through_server")]
#[command(next_help_heading = "Server")]
// A build should soon learn that the server is down.
#[command(mut_arg("retries", |flag| flag.default_value("4")))]
pub struct Arguments {
    /// Take the profile from this job, and let the server plan
    #[arg(long, value_name = "ID", group = "profile")]
    job: Option<JobId>,
    /// The same, from the newest job with this label that passed, or was accepted
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, group = "profile")]
    profile_label: Option<(String, String)>,
    /// A label for the link's own job; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, conflicts_with = "files")]
    label: Vec<(String, String)>,
    /// How long to wait for the server's plan
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    settings: client::Settings,
}

impl Arguments {
    /// Exits as for any wrong usage. Silence would let the user think that the server knows of the link.
    pub fn refuse_if_unused(&self, given: &GivenFlags, gate: &gate::Arguments) {
        let is_used = self.job.is_some() || self.profile_label.is_some() || gate.has_baseline();
        if given.contains("server") && !is_used {
            let message = "--server does nothing with a profile in files; \
                           submit them, and give --job or --profile-label in their place\n";
            clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
        }
    }

    pub fn find_gate(&self, gate: &gate::Arguments) -> Result<Gate, Fault> {
        let find = async |client: &Client| gate.find_baseline(client, &self.label, None).await;
        let baseline = match gate.has_baseline() {
            true => self.ask(find)?,
            false => None,
        };
        Ok(gate.with_baseline(baseline))
    }

    fn ask<T>(&self, ask: impl AsyncFnOnce(&Client) -> Result<T, Fault>) -> Result<T, Fault> {
        block_on(async {
            let client = Client::new(self.settings.clone())?;
            let answer = tokio::time::timeout(self.timeout, ask(&client)).await;
            answer.map_err(|_| {
                let patience = humantime::format_duration(self.timeout);
                format!("the server had no result after {patience}; see that it has workers, or raise --timeout")
            })?
        })
    }
}

pub struct Server<'a> {
    arguments: &'a Arguments,
    given: &'a GivenFlags,
    /// The link's job, until it is known that it should stay.
    provisional_job: Option<String>,
}

impl<'a> Server<'a> {
    pub fn new(arguments: &'a Arguments, given: &'a GivenFlags) -> Self {
        Self {
            arguments,
            given,
            provisional_job: None,
        }
    }

    async fn submit(
        &self,
        client: &Client,
        request: &Request<'_>,
        files: &[InputFile],
    ) -> Result<wire::Job, Fault> {
        let profile_job = match (&self.arguments.profile_label, self.arguments.job) {
            (Some(label), _) => jobs::profile_of(client, label).await?.id,
            (None, job) => job.expect("clap asks for one of the two").to_string(),
        };
        // The options that are left out are the profile job's.
        let mut query = to_query(request.options);
        query.retain(|(name, _)| name == "target" || self.given.contains(name));
        query.push(("profile_job".into(), profile_job));
        query.push(jobs::pending_parameter());
        query.extend(self.arguments.label.iter().map(jobs::label_parameter));
        let key = uuid::Uuid::new_v4().to_string();
        Ok(upload::submit(
            client,
            files,
            request.options.target.as_deref(),
            query,
            &key,
        )
        .await?)
    }

    async fn collect(
        &mut self,
        client: &Client,
        job: wire::Job,
        request: &Request<'_>,
    ) -> Result<Answer, Fault> {
        match (job.state, job.error) {
            (State::Succeeded, _) => {}
            (_, Some(error)) if error.code == Code::ForeignProfile.name() => {
                let error = InputError::new(Code::ForeignProfile, error.cause, error.remedy);
                return Ok(Answer::Undescribed(error));
            }
            (_, error) => {
                // It stays to show what went wrong.
                self.provisional_job = None;
                return Err(
                    format!("job {} {}", job.id, jobs::why_unfinished(error.as_ref())).into(),
                );
            }
        }
        let report = jobs::result(client, &job.id, "report").await?;
        let edits = jobs::result(client, &job.id, "edits").await?;
        let plan = match request.wants_plan {
            true => jobs::result(client, &job.id, "plan").await?,
            false => Vec::new(),
        };
        Ok(Answer::Planned(Box::new(Planned {
            edits: jobs::parse(&edits)?,
            account: Account::Profile(jobs::parse(&report)?),
            plan,
            report,
            remarks: vec![format!(
                "The dashboard shows this link at {}",
                client.dashboard_url(&job.id)
            )],
        })))
    }
}

impl PlanSource for Server<'_> {
    fn plan(&mut self, request: Request) -> Result<Answer, Fault> {
        let files = files_to_send(&request)?;
        self.arguments.ask(async |client| {
            let job = self.submit(client, &request, &files).await?;
            self.provisional_job = Some(job.id.clone());
            let job = jobs::follow(client, job).await?;
            self.collect(client, job, &request).await
        })
    }

    fn note_delivery(&mut self, output: &Path) -> Option<String> {
        let job = self.provisional_job.take()?;
        let told = self.arguments.ask(async |client| {
            let output = input_files([output.into()]).remove(0);
            let build_id = build_id(&output, Limits::default())?;
            let query = Vec::from_iter(build_id.map(|id| ("build_id".into(), id)));
            Ok(jobs::change(client, &job, "ship", &query).await?)
        });
        told.err().map(|error| format!(
            "warning: the output is written, but the server does not know that it shipped: {error}. \
             To make it the next baseline, run: coldcall accept {job}"
        ))
    }

    fn note_shortfalls(&mut self, shortfalls: &[String]) -> Option<String> {
        let job = self.provisional_job.take()?;
        let told =
            (self.arguments).ask(async |client| Ok(jobs::judge(client, &job, shortfalls).await?));
        match told {
            Ok(job) => (!job.labels.is_empty()).then(|| jobs::how_to_accept(&job.id)),
            Err(error) => Some(format!("warning: job {job} stays pending: {error}")),
        }
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(10);
        let Some(job) = self.provisional_job.take() else {
            return;
        };
        let deleted = self.arguments.ask(async |client| {
            let request = client.request(Method::DELETE, &format!("/v1/jobs/{job}"), &[]);
            Ok(send(request.timeout(PATIENCE)).await?)
        });
        if let Err(error) = deleted {
            eprintln!("warning: job {job} did not ship, and could not be deleted: {error}");
        }
    }
}

/// The target, what the link knows about it, and its split DWARF.
fn files_to_send(request: &Request) -> Result<Vec<InputFile>, Fault> {
    let Linked {
        target,
        debug_info,
        allocators,
        hazards,
        warnings,
    } = request.linked;
    let functions = target.functions().par_iter();
    let hazards = functions.map(|function| (function.address, hazards(function.address)));
    let facts = LinkFacts::new(allocators, hazards.collect(), warnings);
    let facts_path = request.target_path.with_added_extension("facts");
    write_file(&facts_path, |out| write_json(&facts, out))?;

    let mut files = vec![
        InputFile {
            name: target.name.clone(),
            path: request.target_path.into(),
        },
        InputFile {
            name: FACTS_FILE.into(),
            path: facts_path,
        },
    ];
    files.extend(input_files(debug_info.other_files()?));
    Ok(files)
}
