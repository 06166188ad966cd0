//! The release loop: verdicts on jobs, and the jobs that a label resolves to.

use std::sync::Arc;

use axum::Json;
use axum::extract::{RawQuery, State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::{Required, Type};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{JobIds, NoParameters, Pairs, Query, check_text, parse_label};
use super::results::require_success;
use super::schema::{self, parameter};
use super::{Api, Problem, Result, Shared, binaries, wire};
use crate::error::Code;
use crate::jobs::JobId;

const MAX_SHORTFALLS: usize = 16;
const MAX_SHORTFALL_BYTES: usize = 2000;

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(judge))
        .routes(routes!(ship))
        .routes(routes!(accept))
        .routes(routes!(current))
}

struct VerdictQuery;

impl IntoParams for VerdictQuery {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let meaning = "Whether the job met its gates";
        let mut passed = parameter("passed", meaning, schema::of_type(Type::Boolean));
        passed.required = Required::True;
        let sentence = schema::string().max_length(Some(MAX_SHORTFALL_BYTES));
        let sentences = schema::array_of(sentence).max_items(Some(MAX_SHORTFALLS));
        let meaning = "Why it did not: a sentence for each gate";
        vec![passed, parameter("shortfall", meaning, sentences)]
    }
}

/// Give a job its verdict
///
/// For a job that was submitted with `pending=true`. A trial, and a job that was accepted, keep theirs.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/verdict", operation_id = "judge_job", tag = "releases", params(VerdictQuery),
    responses((status = 200, description = "The job", body = wire::Job), (status = 409), (status = 507)),
)]
async fn judge(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    RawQuery(query): RawQuery,
) -> Result<Json<wire::Job>> {
    let pairs = Pairs::read(query.as_deref(), VerdictQuery::into_params(|| None))?;
    let shortfalls = shortfalls(pairs)?;
    require_success(&api.job(id).await?)?;
    api.service.judge(id, &shortfalls).await?;
    Ok(Json(api.job(id).await?.into()))
}

/// None for a job that passed, and otherwise at least one.
fn shortfalls(mut pairs: Pairs) -> Result<Vec<String>> {
    let remedy = "give passed=true, or passed=false with a line of text for each gate";
    let invalid = |cause: String| Problem::new(Code::InvalidQuery, cause, remedy);
    let shortfalls = pairs.take("shortfall");
    for shortfall in &shortfalls {
        check_text("a shortfall", shortfall, MAX_SHORTFALL_BYTES).map_err(invalid)?;
    }
    match (pairs.flag("passed")?, shortfalls.len()) {
        (None, _) => Err(invalid("passed is missing".into())),
        (Some(true), 1..) => Err(invalid("a job that passed has a shortfall".into())),
        (Some(false), 0) => Ok(vec!["it failed a gate".into()]),
        (Some(_), ..=MAX_SHORTFALLS) => Ok(shortfalls),
        (Some(_), count) => Err(invalid(format!(
            "there are {count} shortfalls, and at most {MAX_SHORTFALLS} are kept"
        ))),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ShipQuery {
    /// The output's ELF build id, in hex. Recordings of that build are found by it
    build_id: Option<String>,
}

/// Say that a link delivered its output
///
/// The job has then shipped and passed.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/ship", operation_id = "ship_job", tag = "releases", params(ShipQuery),
    responses((status = 200, description = "The job", body = wire::Job), (status = 409), (status = 507)),
)]
async fn ship(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    Query(query): Query<ShipQuery>,
) -> Result<Json<wire::Job>> {
    let build_id = query.build_id.as_deref().map(binaries::normalize);
    let build_id = build_id.transpose()?;
    let job = api.job(id).await?;
    require_success(&job)?;
    if job.request.profile_job.is_none() {
        let cause = format!("job {id} is no link, so it has no output");
        let remedy = "give it a verdict, or accept it";
        return Err(Problem::new(Code::WrongJobKind, cause, remedy));
    }
    api.service.ship(id, build_id.as_deref()).await?;
    Ok(Json(api.job(id).await?.into()))
}

/// Accept a job
///
/// It becomes the newest job of its labels, although it failed a gate, is a trial, or is older than another.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/accept", operation_id = "accept_job", tag = "releases",
    responses((status = 200, description = "The job", body = wire::Job), (status = 409), (status = 507)),
)]
async fn accept(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    _: Query<NoParameters>,
) -> Result<Json<wire::Job>> {
    require_success(&api.job(id).await?)?;
    api.service.accept(id).await?;
    Ok(Json(api.job(id).await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CurrentQuery {
    /// As `key=value`
    #[param(pattern = "^[^=]+=")]
    label: String,
    /// Count only the jobs that were submitted before this one
    #[param(value_type = Option<String>, format = "uuid")]
    before: Option<JobId>,
}

/// Find a label's profile and baseline
///
/// Only heap jobs count that have passed, or were accepted. Retention then spares the label's jobs longest.
#[utoipa::path(
    get, path = "/v1/current", operation_id = "current_jobs", tag = "releases", params(CurrentQuery),
    responses((status = 200, description = "The two jobs", body = wire::Current), (status = 404)),
)]
async fn current(
    State(api): Shared,
    Query(query): Query<CurrentQuery>,
) -> Result<Json<wire::Current>> {
    parse_label(&query.label)
        .map_err(|cause| Problem::new(Code::InvalidLabel, cause, "write it as label=key=value"))?;
    let before = match query.before {
        Some(id) => Some(api.job(id).await?),
        None => None,
    };
    let current = api.service.resolve(&query.label, before.as_ref()).await?;
    Ok(Json(wire::Current {
        profile: current.profile.map(wire::Job::from),
        baseline: current.baseline.map(wire::Job::from),
    }))
}
