//! Finds a server's jobs, follows them and fetches their results.

use std::time::Duration;

use indicatif::ProgressBar;
use reqwest::Method;
use serde::de::DeserializeOwned;

use super::client::{Client, Error, progress_bar, send};
use crate::analysis::Kind;
use crate::api::wire;
use crate::error::Fault;

pub type Label = (String, String);

pub fn label_parameter((key, value): &Label) -> (String, String) {
    ("label".into(), format!("{key}={value}"))
}

/// The newest succeeded job on a heap profile that has the label and that `accept` takes.
pub async fn newest(
    client: &Client,
    label: &Label,
    accept: impl Fn(&wire::Job) -> bool,
) -> Result<Option<wire::Job>, Error> {
    let mut cursor = None;
    loop {
        let mut query = vec![label_parameter(label), ("state".into(), "succeeded".into())];
        query.extend(cursor.map(|cursor| ("cursor".into(), cursor)));
        let list = async || {
            let response = send(client.request(Method::GET, "/v1/jobs", &query)).await?;
            Ok(response.json::<wire::JobPage>().await?)
        };
        let page = client.retrying(&ProgressBar::hidden(), list).await?;
        let mut jobs = page.jobs.into_iter();
        let found = jobs.find(|job| job.kind == Some(Kind::Heap) && accept(job));
        if found.is_some() || page.next_cursor.is_none() {
            return Ok(found);
        }
        cursor = page.next_cursor;
    }
}

/// Passes over the jobs of links, whose profiles are older than they are.
pub async fn newest_profile(client: &Client, label: &Label) -> Result<wire::Job, Fault> {
    let found = newest(client, label, |job| job.profile_job.is_none()).await?;
    let (key, value) = label;
    Ok(found.ok_or_else(|| {
        format!(
            "no succeeded job has a profile and the label {key}={value}; submit one with --label"
        )
    })?)
}

/// Returns the job once it has finished.
pub async fn follow(client: &Client, mut job: wire::Job) -> Result<wire::Job, Error> {
    let bar = progress_bar(100, "{spinner} {msg:12} {wide_bar} {percent}% {elapsed}");
    let path = format!("/v1/jobs/{}", job.id);
    let wait = if bar.is_hidden() { "20" } else { "0.3" };
    while !job.state.is_final() {
        bar.set_message(job.stage.unwrap_or_else(|| job.state.name().into()));
        bar.set_position((job.progress * 100.0) as u64);
        let poll = || {
            client
                .request(Method::GET, &path, &[("wait".into(), wait.into())])
                .timeout(Duration::from_mins(1))
        };
        job = client
            .retrying(&bar, async || Ok(send(poll()).await?.json().await?))
            .await?;
    }
    Ok(job)
}

/// For a job that failed or was cancelled. It completes "The job ...".
pub fn why_unfinished(error: Option<wire::Fault>) -> String {
    match error {
        Some(error) => format!("failed: {}", crate::error::text::printable(&error.detail)),
        None => "was cancelled".into(),
    }
}

/// One of a job's results, whole.
pub async fn result(client: &Client, job: &str, route: &str) -> Result<Vec<u8>, Error> {
    let path = format!("/v1/jobs/{job}/{route}");
    let fetch = async || {
        let response = send(client.request(Method::GET, &path, &[])).await?;
        Ok(response.bytes().await?.into())
    };
    client.retrying(&ProgressBar::hidden(), fetch).await
}

pub fn parse<T: DeserializeOwned>(result: &[u8]) -> Result<T, String> {
    serde_json::from_slice(result).map_err(|error| {
        format!("the server's result cannot be read: {error}; use the server's version of coldcall")
    })
}
