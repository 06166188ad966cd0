//! Listing jobs, with filters and in pages.

use std::sync::Arc;

use axum::Json;
use axum::extract::{RawQuery, State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{Pairs, check_text, label_parameter};
use super::schema::{self, parameter};
use super::{Api, Problem, Result, Shared, binaries, wire};
use crate::error::Code;
use crate::jobs::{self, Filter, Labels};

const MAX_SEARCH_BYTES: usize = 1024;
const MAX_PAGE: u32 = 1000;
const MAX_RECORDED_BUILDS: usize = 100;

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(list))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PageQuery {
    /// Only jobs in this state
    #[param(inline)]
    state: Option<jobs::State>,
    /// Only the jobs of links, or only the others
    link: Option<bool>,
    /// Only jobs that have this text in their id, a label or a file's name, in any case
    search: Option<String>,
    /// Jobs on a page: 50 unless given
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
    /// The `next_cursor` of the page before
    #[param(value_type = Option<String>)]
    cursor: Option<i64>,
}

struct RepeatedFilters;

impl IntoParams for RepeatedFilters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let builds = schema::array_of(schema::string()).max_items(Some(MAX_RECORDED_BUILDS));
        let meaning =
            "Only recordings of the executable with this build id; repeat it for any of several";
        vec![
            label_parameter("Only jobs with this label"),
            parameter("recorded_build", meaning, builds),
        ]
    }
}

/// List jobs, newest first
#[utoipa::path(
    get, path = "/v1/jobs", operation_id = "list_jobs", tag = "jobs", params(PageQuery, RepeatedFilters),
    responses((status = 200, description = "A page of jobs", body = wire::JobPage)),
)]
async fn list(State(api): Shared, RawQuery(query): RawQuery) -> Result<Json<wire::JobPage>> {
    let declared = [
        PageQuery::into_params(|| None),
        RepeatedFilters::into_params(|| None),
    ]
    .concat();
    let mut pairs = Pairs::read(query.as_deref(), declared)?;
    let labels = pairs.labels(Labels::new())?;
    let recorded_builds = recorded_builds(&mut pairs)?;
    let page = pairs.parse::<PageQuery>(Code::InvalidQuery)?;
    let limit = page.limit.unwrap_or(50);
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(Problem::new(
            Code::InvalidQuery,
            format!("limit is {limit}"),
            format!("give 1 to {MAX_PAGE}"),
        ));
    }
    check_text(
        "search",
        page.search.as_deref().unwrap_or_default(),
        MAX_SEARCH_BYTES,
    )
    .map_err(|cause| Problem::new(Code::InvalidQuery, cause, "give a short line of text"))?;
    let mut jobs = api
        .service
        .list(&Filter {
            state: page.state,
            labels,
            is_link: page.link,
            recorded_builds,
            search: page.search,
            before: page.cursor,
            limit: limit + 1,
        })
        .await?;
    let more = !jobs.split_off(jobs.len().min(limit as usize)).is_empty();
    let next_cursor = jobs
        .last()
        .filter(|_| more)
        .map(|job| job.sequence.to_string());
    Ok(Json(wire::JobPage {
        jobs: jobs.into_iter().map(wire::Job::from).collect(),
        next_cursor,
    }))
}

fn recorded_builds(pairs: &mut Pairs) -> Result<Vec<String>> {
    let given = pairs.take("recorded_build");
    if given.len() > MAX_RECORDED_BUILDS {
        let cause = format!("recorded_build is given {} times", given.len());
        let remedy = format!("ask for at most {MAX_RECORDED_BUILDS} at once");
        return Err(Problem::new(Code::InvalidQuery, cause, remedy));
    }
    given.iter().map(|id| binaries::normalize(id)).collect()
}
