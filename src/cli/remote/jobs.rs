//! Finds a server's jobs, follows them, fetches their results and gives them their verdicts.

use std::time::Duration;

use indicatif::ProgressBar;
use reqwest::Method;
use serde::de::DeserializeOwned;

use super::client::{Client, Error, progress_bar, send};
use crate::api::wire;
use crate::error::Fault;

pub type Label = (String, String);

pub fn label_parameter((key, value): &Label) -> (String, String) {
    ("label".into(), format!("{key}={value}"))
}

/// Tells the server that this client will give the job its verdict.
pub fn pending_parameter() -> (String, String) {
    ("pending".into(), "true".into())
}

/// The jobs that a label resolves to, among those that were submitted `before` some job.
pub async fn current(
    client: &Client,
    label: &Label,
    before: Option<&str>,
) -> Result<wire::Current, Error> {
    let mut query = vec![label_parameter(label)];
    query.extend(before.map(|job| ("before".into(), job.into())));
    call(client, Method::GET, "/v1/current", &query).await
}

pub async fn profile_of(client: &Client, label: &Label) -> Result<wire::Job, Fault> {
    let (key, value) = label;
    Ok(current(client, label, None).await?.profile.ok_or_else(|| {
        format!(
            "no job with a profile and the label {key}={value} has succeeded and passed; \
             submit one with --label, or accept one"
        )
    })?)
}

/// The job has passed if there are no `shortfalls`.
pub async fn judge(client: &Client, job: &str, shortfalls: &[String]) -> Result<wire::Job, Error> {
    let mut query = vec![("passed".into(), shortfalls.is_empty().to_string())];
    query.extend(shortfalls.iter().map(|it| ("shortfall".into(), it.clone())));
    change(client, job, "verdict", &query).await
}

/// Posts to one of a job's routes that are safe to repeat.
pub async fn change(
    client: &Client,
    job: &str,
    route: &str,
    query: &[(String, String)],
) -> Result<wire::Job, Error> {
    let path = format!("/v1/jobs/{job}/{route}");
    call(client, Method::POST, &path, query).await
}

async fn call<T: DeserializeOwned>(
    client: &Client,
    method: Method,
    path: &str,
    query: &[(String, String)],
) -> Result<T, Error> {
    let call = async || {
        let response = send(client.request(method.clone(), path, query)).await?;
        Ok(response.json().await?)
    };
    client.retrying(&ProgressBar::hidden(), call).await
}

/// What to tell of a job that has failed a gate.
pub fn how_to_accept(job: &str) -> String {
    format!("Its labels still lead to earlier jobs. If this is meant, run: coldcall accept {job}")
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
pub fn why_unfinished(error: Option<&wire::Fault>) -> String {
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
