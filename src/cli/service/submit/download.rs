//! Saves a finished job's results.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use reqwest::Method;

use crate::api::to_query;
use crate::cli::remote::client::{Client, Error, progress_bar, send};
use crate::views::GraphQuery;

const PROFILE_ENDINGS: [&str; 5] = ["memprofdata", "yaml", "pprof", "folded", "ctxprof"];

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct Wanted {
    /// Save the plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Save the report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Save the program
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Save the profile, in the format of the file's ending: .memprofdata, .yaml, .pprof, .folded or .ctxprof
    #[arg(long, value_name = "FILE")]
    profile: Vec<PathBuf>,
    /// Save a contextual profile's flattened counters
    #[arg(long, value_name = "FILE")]
    flat: Option<PathBuf>,
    /// Save the graph, for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    #[command(flatten)]
    graph: GraphQuery,
}

pub struct Download {
    route: String,
    query: Vec<(String, String)>,
    path: PathBuf,
}

impl Wanted {
    /// Finds what is wrong with them before the job is sent.
    pub fn downloads(&self) -> Result<Vec<Download>, String> {
        let mut downloads = Vec::new();
        let mut add = |route: &str, query, path: &Option<PathBuf>| {
            downloads.extend(path.clone().map(|path| Download {
                route: route.into(),
                query,
                path,
            }));
        };
        for (route, path) in [
            ("report", &self.report),
            ("plan", &self.plan),
            ("program", &self.program),
            ("flat", &self.flat),
        ] {
            add(route, Vec::new(), path);
        }
        add("graph.dot", to_query(&self.graph), &self.dot);
        for path in &self.profile {
            let ending = PROFILE_ENDINGS
                .iter()
                .find(|&&ending| path.extension() == Some(ending.as_ref()));
            let unknown = || {
                format!(
                    "--profile is {}; end it with .{}",
                    path.display(),
                    PROFILE_ENDINGS.join(", .")
                )
            };
            add(
                &format!("profile.{}", ending.ok_or_else(unknown)?),
                Vec::new(),
                &Some(path.clone()),
            );
        }
        match downloads
            .iter()
            .find(|download| !download.folder().is_dir())
        {
            Some(lost) => Err(format!(
                "cannot write {}: its folder does not exist",
                lost.path.display()
            )),
            None => Ok(downloads),
        }
    }
}

impl Download {
    fn folder(&self) -> &Path {
        self.path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(".".as_ref())
    }

    /// Writes nothing until the whole result has arrived.
    pub async fn run(&self, client: &Client, job: &str) -> Result<(), Error> {
        let bar = progress_bar(0, "{spinner} {msg} {bytes} {bytes_per_sec}")
            .with_message(self.route.clone());
        let fetch = async || {
            bar.reset();
            let request = client.request(
                Method::GET,
                &format!("/v1/jobs/{job}/{}", self.route),
                &self.query,
            );
            let mut response = send(request).await?;
            let mut whole = tempfile::tempfile()?;
            while let Some(chunk) = response.chunk().await? {
                whole.write_all(&chunk)?;
                bar.inc(chunk.len() as u64);
            }
            whole.rewind()?;
            Ok(whole)
        };
        let mut whole = client.retrying(&bar, fetch).await?;
        let saved =
            std::fs::File::create(&self.path).and_then(|mut file| io::copy(&mut whole, &mut file));
        saved.map_err(|error| {
            io::Error::other(format!("cannot write {}: {error}", self.path.display()))
        })?;
        Ok(())
    }
}
