//! The HTTP API. Handlers extract, call and respond; `openapi.yaml` is generated from them.

mod access;
mod apply;
mod background;
mod binaries;
mod body;
mod browser;
mod cache;
mod delivery;
mod hosts;
mod jobs;
mod list;
mod listen;
mod openapi;
mod operations;
mod parameters;
mod permit;
mod problem;
mod releases;
mod render;
mod rerun;
mod results;
mod schema;
mod settings;
mod stream;
mod upload;
pub mod wire;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, Uri, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
pub use listen::listen;
pub use parameters::{parse_label, to_query};
use problem::Problem;
pub use settings::Settings;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::predicate::{DefaultPredicate, NotForContentType, Predicate};
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::trace::TraceLayer;
use tracing::Instrument;
pub use upload::{NAME_HEADER, check_file_name};
use utoipa_axum::router::OpenApiRouter;

use crate::error::Code;
use crate::error::text::shown;
use crate::formats::Limits;
use crate::jobs::{Job, JobId, Service, WorkerSettings};

type Result<T, E = Problem> = std::result::Result<T, E>;

struct Api {
    service: Arc<Service>,
    settings: Settings,
    workers: WorkerSettings,
    limits: Limits,
    cache: cache::Cache,
    lanes: permit::Lanes,
}

impl Api {
    async fn job(&self, id: JobId) -> Result<Job> {
        let job = self.service.job(id).await?;
        job.ok_or_else(|| Problem::no_job(id))
    }
}

type Shared = State<Arc<Api>>;

/// Everything that `coldcall serve` answers.
pub fn router(
    service: Arc<Service>,
    settings: Settings,
    workers: WorkerSettings,
    is_on_loopback: bool,
) -> Router {
    let api = Arc::new(Api {
        cache: cache::Cache::new(settings.cache_size()),
        lanes: permit::Lanes::new(settings.renders()),
        service: service.clone(),
        settings,
        limits: workers.limits(),
        workers,
    });
    let guarded = OpenApiRouter::new()
        .merge(access::routes())
        .merge(jobs::routes())
        .merge(list::routes())
        .merge(rerun::routes())
        .merge(releases::routes())
        .merge(results::routes())
        .merge(apply::routes())
        .merge(binaries::routes())
        .route_layer(from_fn_with_state(api.clone(), access::guard))
        .with_state(api.clone());
    let (described, description) = guarded
        .merge(operations::routes(service.clone()))
        .split_for_parts();

    // What is merged here needs no token.
    let routes = described
        .merge(openapi::pages(description))
        .merge(crate::ui::routes());

    let routes = with_problems(routes)
        // `body::meter` has the limit.
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn_with_state(api.clone(), body::meter))
        .layer(map_response(delivery::mark_small))
        .layer(compression())
        .layer(from_fn_with_state(api.clone(), delivery::deliver));
    let mut routes = access::with_cors(routes, &api.settings);
    if api.settings.checks_hosts(is_on_loopback) {
        let listed = Arc::from(api.settings.allow_host.as_slice());
        routes = routes.layer(from_fn_with_state(listed, hosts::guard));
    }
    observed(routes, service)
}

/// Health and metrics alone, for `coldcall worker`.
pub fn operations_router(service: Arc<Service>) -> Router {
    observed(
        with_problems(operations::routes(service.clone()).into()),
        service,
    )
}

fn with_problems(routes: Router) -> Router {
    let no_route = async |uri: Uri| {
        Problem::new(
            Code::NoRoute,
            format!("there is no route {}", uri.path()),
            "see /docs",
        )
    };
    let wrong_method = async |method: Method| {
        let cause = format!("this route does not take {method}");
        Problem::new(Code::WrongMethod, cause, "use a method in the Allow header")
    };
    let panicked = |_| Problem::internal("a handler panicked").into_response();
    routes
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(CatchPanicLayer::custom(panicked))
}

fn compression() -> CompressionLayer<impl Predicate> {
    let worthwhile = DefaultPredicate::new().and(NotForContentType::const_new(results::GZIP));
    CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(worthwhile)
}

/// Gives each request an id, a log line and a timing.
fn observed(routes: Router, service: Arc<Service>) -> Router {
    let span = |request: &Request| {
        let id = request
            .headers()
            .get("x-request-id")
            .and_then(|id| id.to_str().ok());
        // Neither the query nor any other header is logged, so no token can be.
        let (method, path) = (request.method().as_str(), request.uri().path());
        tracing::info_span!(
            "request",
            request_id = id.map(shown),
            method = shown(method),
            path = shown(path),
            job = tracing::field::Empty
        )
    };
    routes
        .layer(from_fn_with_state(service, record))
        .layer(
            TraceLayer::new_for_http()
                .make_span_with(span)
                .on_request(())
                .on_response(())
                .on_failure(()),
        )
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
}

async fn record(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let mut response = next.run(request).await;
    response.headers_mut().insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    let (status, time) = (response.status(), start.elapsed());
    service.metrics.time_request(route, status.as_u16(), time);
    if route.starts_with("/v1/") || status.as_u16() >= 400 {
        tracing::info!(
            status = status.as_u16(),
            microseconds = time.as_micros() as u64,
            "answered"
        );
    }
    response
}

/// Runs `work` to its end even if the client goes away.
async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work.in_current_span())
        .await
        .map_err(Problem::internal)?
}
