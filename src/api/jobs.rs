//! Submitting, finding and ending jobs.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa::openapi::Type;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{JobIds, JobOptions, NoParameters, Pairs, Query};
use super::results::result_file_of;
use super::schema::{self, FileBytes, Files, parameter};
use super::upload::Upload;
use super::{Api, Problem, Result, Shared, binaries, uninterrupted, wire};
use crate::analysis::Options;
use crate::error::Code;
use crate::jobs::results::RESULTS_FILE;
use crate::jobs::{self, BorrowedProfile, Labels, Lender, Role, Submission};

pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const MAX_KEY_BYTES: usize = 255;
const MAX_WAIT_SECONDS: f64 = 300.0;

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(submit))
        .routes(routes!(get, delete))
        .routes(routes!(cancel))
}

struct UploadQuery;

impl IntoParams for UploadQuery {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let binary = "The build id of a stored executable to add to the files; raw profiles find theirs unasked";
        vec![
            skip_unknown_parameter(),
            parameter(
                "name",
                "What messages call a file that is sent as the whole body",
                schema::string(),
            ),
            parameter(
                "pending",
                "The job counts for its labels only once it gets its verdict, or ships",
                schema::of_type(Type::Boolean),
            ),
            parameter("binary", binary, schema::array_of(schema::string())),
            parameter(
                "profile_job",
                "A succeeded job whose profile to plan the target with. Options that are not given are that job's",
                schema::job_id(),
            ),
        ]
    }
}

pub(super) fn skip_unknown_parameter() -> Parameter {
    let meaning =
        "Pass over files that are empty or of no known kind, with a warning, as in an archive";
    parameter("skip_unknown", meaning, schema::of_type(Type::Boolean))
}

/// Submit a job
///
/// Send one file as the body, or any number as multipart. Their kinds are told by content, and each may be
/// compressed with gzip, zstd or xz. The answer comes once the files and the job are safely stored.
#[utoipa::path(
    post, path = "/v1/jobs", operation_id = "submit_job", tag = "jobs",
    params(JobOptions, UploadQuery, Retry),
    request_body(content((FileBytes = "application/octet-stream"), (Files = "multipart/form-data"))),
    responses(
        (status = 202, description = "The job", body = wire::Job, headers(("Location" = String))),
        (status = 404), (status = 408), (status = 409), (status = 413), (status = 429), (status = 507),
    ),
)]
async fn submit(State(api): Shared, request: Request) -> Result<Response> {
    let declared = [
        JobOptions::into_params(|| None),
        UploadQuery::into_params(|| None),
    ]
    .concat();
    let mut pairs = Pairs::read(request.uri().query(), declared)?;
    let (name, build_ids) = (pairs.take("name").pop(), pairs.take("binary"));
    let skip_unknown = pairs.flag("skip_unknown")?.unwrap_or(false);
    let is_pending = pairs.flag("pending")?.unwrap_or(false);
    let labels = pairs.labels(Labels::new())?;
    let (profile, options) = match pairs.take("profile_job").pop() {
        Some(id) => {
            let (profile, options) = borrow_profile(&api, &id, pairs).await?;
            (Some(profile), options)
        }
        None => (None, pairs.options(&Options::default())?),
    };
    let idempotency_key = idempotency_key(request.headers())?;
    api.service
        .check_room(idempotency_key.as_deref(), api.settings.max_queued)
        .await?;
    api.service.check_space().await?;
    let mut executables = Vec::new();
    for build_id in build_ids {
        executables.push(binaries::find(&api, &build_id).await?);
    }
    let upload = Upload::receive(&api, request, name.as_deref().unwrap_or("upload")).await?;
    uninterrupted(async move {
        let files = [api.service.store(&upload.files).await?, executables].concat();
        drop(upload);
        enqueue(
            &api,
            Submission {
                options,
                labels,
                idempotency_key,
                files,
                profile,
                skip_unknown,
                is_pending,
                rerun_of: None,
            },
        )
        .await
    })
    .await
}

/// The profile of the job with this id, and the options in `pairs` over that job's.
async fn borrow_profile(api: &Api, id: &str, pairs: Pairs) -> Result<(BorrowedProfile, Options)> {
    let job = id.parse().map_err(|_| Problem::no_job(id))?;
    let lender = api.job(job).await?;
    let results = result_file_of(api, &lender, RESULTS_FILE).await?;
    let inherited = Options {
        target: None,
        ..lender.request.options.clone()
    };
    let options = pairs.options(&inherited)?;
    if options.target.is_none() {
        let cause = "profile_job lends its profile to a target, and there is none";
        let remedy = "name the linked file with target, or rerun that job";
        return Err(Problem::new(Code::InvalidOption, cause, remedy));
    }
    // A link's own results hold the profile as its allocator sees it, so go back to the one that it borrowed.
    let profile = borrowed_by(api, &lender).await?;
    let profile = profile.unwrap_or_else(|| BorrowedProfile {
        job,
        lender: Some(Lender::from(&lender)),
        results,
    });
    Ok((profile, options))
}

pub(super) async fn borrowed_by(api: &Api, link: &jobs::Job) -> Result<Option<BorrowedProfile>> {
    let Some(job) = link.request.profile_job else {
        return Ok(None);
    };
    let results = api.service.files(link.id, Role::Profile).await?.pop();
    Ok(Some(BorrowedProfile {
        job,
        lender: link.request.lender.clone(),
        results: results.ok_or_else(|| Problem::no_job(link.id))?,
    }))
}

pub(super) async fn enqueue(api: &Api, submission: Submission) -> Result<Response> {
    let job = wire::Job::from(
        api.service
            .submit(&submission, api.settings.max_queued)
            .await?,
    );
    Ok((
        StatusCode::ACCEPTED,
        [(header::LOCATION, format!("/v1/jobs/{}", job.id))],
        Json(job),
    )
        .into_response())
}

pub(super) struct Retry;

impl IntoParams for Retry {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let meaning = "A repeat of a request with this key returns the first one's job, for as long as that job is kept";
        let mut key = parameter(
            "Idempotency-Key",
            meaning,
            schema::string().max_length(Some(MAX_KEY_BYTES)),
        );
        key.parameter_in = ParameterIn::Header;
        vec![key]
    }
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let Some(value) = headers.get(IDEMPOTENCY_KEY) else {
        return Ok(None);
    };
    match value.to_str() {
        Ok(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(Some(key.into())),
        _ => {
            let cause = format!("the Idempotency-Key is not 1 to {MAX_KEY_BYTES} ASCII characters");
            Err(Problem::new(
                Code::InvalidIdempotencyKey,
                cause,
                "use a UUID or a build's name",
            ))
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WaitQuery {
    /// Hold the answer until the job has finished, for up to this many seconds (300 at most)
    #[param(minimum = 0)]
    wait: Option<f64>,
}

/// Get a job
///
/// A failed job is still a 200, with its `error`.
#[utoipa::path(
    get, path = "/v1/jobs/{id}", operation_id = "get_job", tag = "jobs", params(WaitQuery),
    responses((status = 200, description = "The job", body = wire::Job)),
)]
async fn get(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    Query(query): Query<WaitQuery>,
) -> Result<Json<wire::Job>> {
    let seconds = query.wait.unwrap_or(0.0);
    if !(0.0..).contains(&seconds) {
        return Err(Problem::new(
            Code::InvalidQuery,
            format!("wait is {seconds}"),
            "give seconds, 0 or more",
        ));
    }
    let job = api
        .service
        .wait_for(id, Duration::from_secs_f64(seconds.min(MAX_WAIT_SECONDS)))
        .await?;
    Ok(Json(job.ok_or_else(|| Problem::no_job(id))?.into()))
}

/// Cancel a job
///
/// Running work is stopped. A job that has finished stays as it is.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/cancel", operation_id = "cancel_job", tag = "jobs",
    responses((status = 200, description = "The job", body = wire::Job)),
)]
async fn cancel(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    _: Query<NoParameters>,
) -> Result<Json<wire::Job>> {
    Ok(Json(
        api.service
            .cancel(id)
            .await?
            .ok_or_else(|| Problem::no_job(id))?
            .into(),
    ))
}

/// Delete a job
///
/// Running work is stopped, and files that no other job needs are removed after a grace period.
#[utoipa::path(
    delete, path = "/v1/jobs/{id}", operation_id = "delete_job", tag = "jobs",
    responses((status = 204, description = "The job is gone, or was already")),
)]
async fn delete(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    _: Query<NoParameters>,
) -> Result<StatusCode> {
    api.service.delete(id).await?;
    Ok(StatusCode::NO_CONTENT)
}
