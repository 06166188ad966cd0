//! What a finished job serves: files as they were stored, and views drawn from its decoded results.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{JobIds, NoParameters, Query};
use super::schema::{FileBytes, JsonObject, YamlObject};
use super::{Api, Problem, Result, Shared, render};
use crate::error::{Code, InputError};
use crate::jobs::results::{EDITS_FILE, PLAN_FILE, REPORT_FILE, RESULTS_FILE};
use crate::jobs::{self, JobId, Role, StoredFile};
use crate::views::{
    DiffQuery, FunctionQuery, GraphFormat, GraphQuery, IcicleQuery, ListQuery, ProfileFormat,
    SweepQuery, View,
};

pub const GZIP: &str = "application/gzip";
const JSON: &str = "application/json";
/// An SVG that is opened by its URL is a page of this site's, full of users' text.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// Each row gives a route's description, path, content type, schema and parameters, and the view that it asks for.
macro_rules! views {
    ($(#[doc = $doc:literal] $name:ident: $path:literal, $content_type:literal, $schema:ident,
        |$query:tt: $parameters:ident| $view:expr;)*) => {
        $(
            #[doc = $doc]
            #[utoipa::path(get, path = $path, tag = "results", params($parameters),
                responses((status = 200, description = $doc, body = $schema, content_type = $content_type)))]
            fn $name(State(api): Shared, JobIds([id]): JobIds<1>, Query($query): Query<$parameters>, asked: Asked)
                -> BoxFuture<'static, Result<Response>> {
                // Boxed, so that the routes share the code that drives it.
                Box::pin(drawn(api, id, $view, $content_type, asked))
            }
        )*

        fn view_routes() -> OpenApiRouter<Arc<Api>> {
            OpenApiRouter::new()$(.routes(routes!($name)))*
        }
    };
}

views! {
    /// The program that was planned: functions with their calls and allocations. It is also an input format
    get_program: "/v1/jobs/{id}/program", "application/json", JsonObject, |_: NoParameters| View::Program;
    /// The context graph at one stage, for Graphviz
    get_graph_dot: "/v1/jobs/{id}/graph.dot", "text/vnd.graphviz; charset=utf-8", String,
        |query: GraphQuery| View::Graph(GraphFormat::Dot, query);
    /// The context graph at one stage, as nodes and edges
    get_graph_json: "/v1/jobs/{id}/graph.json", "application/json", JsonObject,
        |query: GraphQuery| View::Graph(GraphFormat::Json, query);
    /// The heaviest part of the context graph, drawn
    get_graph_svg: "/v1/jobs/{id}/graph.svg", "image/svg+xml", String,
        |query: GraphQuery| View::Graph(GraphFormat::Svg, query);
    /// A page of allocations, heaviest first, with what became of their cold bytes
    list_allocations: "/v1/jobs/{id}/allocations", "application/json", JsonObject,
        |query: ListQuery| View::Allocations(query);
    /// A page of contexts, heaviest first, each with its outcome and the reason for a miss
    list_contexts: "/v1/jobs/{id}/contexts", "application/json", JsonObject, |query: ListQuery| View::Contexts(query);
    /// The merged heap profile, indexed for clang's -fmemory-profile-use
    get_profile_indexed: "/v1/jobs/{id}/profile.memprofdata", "application/octet-stream", FileBytes,
        |_: NoParameters| View::Profile(ProfileFormat::Indexed);
    /// The merged heap profile, or the transformed contextual profile, in LLVM's YAML
    get_profile_yaml: "/v1/jobs/{id}/profile.yaml", "application/yaml", YamlObject,
        |_: NoParameters| View::Profile(ProfileFormat::Yaml);
    /// The heap profile for pprof, with cold, hinted and total bytes
    get_profile_pprof: "/v1/jobs/{id}/profile.pprof", "application/gzip", FileBytes,
        |_: NoParameters| View::Profile(ProfileFormat::Pprof);
    /// The heap profile as folded stacks, for flame graphs
    get_profile_folded: "/v1/jobs/{id}/profile.folded", "text/plain; charset=utf-8", String,
        |_: NoParameters| View::Profile(ProfileFormat::Folded);
    /// The transformed contextual profile, as LLVM's bitstream
    get_profile_ctxprof: "/v1/jobs/{id}/profile.ctxprof", "application/octet-stream", FileBytes,
        |_: NoParameters| View::Profile(ProfileFormat::Ctxprof);
    /// A contextual profile's counters, summed for each function
    get_flat: "/v1/jobs/{id}/flat", "application/json", JsonObject, |_: NoParameters| View::Flat;
    /// Cold and hinted bytes at other thresholds, and hinted bytes at other budgets of clones
    get_sweep: "/v1/jobs/{id}/sweep", "application/json", JsonObject, |query: SweepQuery| View::Sweep(query);
    /// The heaviest stacks as one tree, outermost frame first
    get_icicle: "/v1/jobs/{id}/icicle", "application/json", JsonObject, |query: IcicleQuery| View::Icicle(query);
    /// A page of the functions whose names contain a text, heaviest first
    list_functions: "/v1/jobs/{id}/functions", "application/json", JsonObject,
        |query: FunctionQuery| View::Functions(query);
}

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    view_routes()
        .routes(routes!(get_report))
        .routes(routes!(get_plan))
        .routes(routes!(get_edits))
        .routes(routes!(get_diff))
}

/// The score, the ledger of cold bytes, the stages' times and the warnings
#[utoipa::path(
    get, path = "/v1/jobs/{id}/report", tag = "results",
    responses((status = 200, description = "The report", body = JsonObject)),
)]
async fn get_report(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    _: Query<NoParameters>,
    asked: Asked,
) -> Result<Response> {
    stored(&api, id, REPORT_FILE, asked).await
}

/// For each version of each function, the versions that it calls and the hints of its allocations
#[utoipa::path(
    get, path = "/v1/jobs/{id}/plan", tag = "results",
    responses((status = 200, description = "The plan", body = JsonObject)),
)]
async fn get_plan(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    _: Query<NoParameters>,
    asked: Asked,
) -> Result<Response> {
    stored(&api, id, PLAN_FILE, asked).await
}

/// The plan of a job with a target, as changes to the target's instructions. `coldcall link` carries them out
#[utoipa::path(
    get, path = "/v1/jobs/{id}/edits", tag = "results",
    responses((status = 200, description = "The edits", body = JsonObject)),
)]
async fn get_edits(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    _: Query<NoParameters>,
    asked: Asked,
) -> Result<Response> {
    stored(&api, id, EDITS_FILE, asked).await
}

/// What changed from this job to another, and whether this job's plan holds on the other's profile
#[utoipa::path(
    get, path = "/v1/jobs/{id}/diff/{other}", tag = "results", params(DiffQuery),
    responses((status = 200, description = "The differences, heaviest first", body = JsonObject)),
)]
async fn get_diff(
    State(api): Shared,
    JobIds([id, other]): JobIds<2>,
    Query(query): Query<DiffQuery>,
    asked: Asked,
) -> Result<Response> {
    let old = result_file(&api, id, RESULTS_FILE).await?;
    let new = result_file(&api, other, RESULTS_FILE).await?;
    let tag = asked.tag(&[&old, &new]);
    asked
        .answer(tag, JSON, render::diff(api, old, new, query))
        .await
}

async fn stored(api: &Api, id: JobId, name: &str, asked: Asked) -> Result<Response> {
    let file = result_file(api, id, name).await?;
    let body = async {
        Ok(Body::from_stream(
            api.service.blobs.stream(&file.key).await?,
        ))
    };
    let mut response = asked.answer(asked.tag(&[&file]), JSON, body).await?;
    if response.status() == StatusCode::OK {
        response
            .headers_mut()
            .insert(header::CONTENT_LENGTH, file.size.into());
    }
    Ok(response)
}

async fn drawn(
    api: Arc<Api>,
    id: JobId,
    view: View,
    content_type: &'static str,
    asked: Asked,
) -> Result<Response> {
    let file = result_file(&api, id, RESULTS_FILE).await?;
    let tag = asked.tag(&[&file]);
    asked
        .answer(tag, content_type, render::view(api, id, file, view))
        .await
}

/// Finds one of a job's result files, or says why the job has none.
pub async fn result_file(api: &Api, id: JobId, name: &str) -> Result<StoredFile> {
    result_file_of(api, &api.job(id).await?, name).await
}

pub async fn result_file_of(api: &Api, job: &jobs::Job, name: &str) -> Result<StoredFile> {
    require_success(job)?;
    let files = api.service.files(job.id, Role::Result).await?;
    if files.is_empty() {
        return Err(Problem::no_job(job.id));
    }
    let file = files.into_iter().find(|file| file.name == name);
    file.ok_or_else(|| lacking(name).into())
}

pub fn require_success(job: &jobs::Job) -> Result<()> {
    let id = job.id;
    let (code, cause, remedy) = match (job.state, &job.error) {
        (jobs::State::Succeeded, _) => return Ok(()),
        (_, Some(error)) => (
            Code::JobFailed,
            format!("job {id} failed: {}", error.cause),
            error.remedy.clone(),
        ),
        (jobs::State::Cancelled, _) => (
            Code::JobCancelled,
            format!("job {id} was cancelled"),
            "rerun it".into(),
        ),
        (state, _) => (
            Code::NotReady,
            format!("job {id} is {}", state.name()),
            format!("wait for it at /v1/jobs/{id}?wait=60"),
        ),
    };
    Err(Problem::new(code, cause, remedy))
}

/// Why a job that succeeded lacks this file.
fn lacking(name: &str) -> InputError {
    let (cause, remedy) = match name {
        EDITS_FILE => ("a job without a target has no edits", "ask for its plan"),
        _ => (
            "a job on a contextual profile has no plan",
            "ask for its report, flat or profile.ctxprof",
        ),
    };
    InputError::new(Code::WrongJobKind, cause, remedy)
}

/// What a request for a result asks, and which answers the client holds already.
struct Asked {
    target: String,
    held: Vec<HeaderValue>,
}

impl<S: Sync> FromRequestParts<S> for Asked {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let held = parts
            .headers
            .get_all(header::IF_NONE_MATCH)
            .iter()
            .cloned()
            .collect();
        Ok(Self {
            target: parts.uri.to_string(),
            held,
        })
    }
}

impl Asked {
    /// Known before any work, since one release always draws the same view from the same files.
    fn tag(&self, sources: &[&StoredFile]) -> String {
        let hashes: String = sources.iter().map(|file| file.hash.as_str()).collect();
        let hash = blake3::hash(
            format!("{} {hashes} {}", env!("CARGO_PKG_VERSION"), self.target).as_bytes(),
        );
        format!("\"{}\"", &hash.to_hex()[..32])
    }

    async fn answer(
        &self,
        tag: String,
        content_type: &'static str,
        body: impl Future<Output = Result<Body>>,
    ) -> Result<Response> {
        // Weak, since compression changes the bytes.
        let validity = [
            (header::ETAG, format!("W/{tag}")),
            (header::CACHE_CONTROL, "private, no-cache".into()),
        ];
        if self
            .held
            .iter()
            .any(|held| held.to_str().is_ok_and(|held| held.contains(&tag)))
        {
            return Ok((StatusCode::NOT_MODIFIED, validity).into_response());
        }
        let content = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        ];
        Ok((validity, content, body.await?).into_response())
    }
}
