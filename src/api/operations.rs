//! Health and metrics. They tell nothing of any job, and need no token.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Problem, Result};
use crate::error::Code;
use crate::jobs::Service;

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

pub fn routes(service: Arc<Service>) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .routes(routes!(metrics))
        .with_state(service)
}

/// Whether the process is alive
#[utoipa::path(
    get, path = "/healthz", tag = "operations",
    responses((status = 200, description = "It is", body = String)),
)]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether the database and the blob store answer, the disk has room, and the process is not draining
#[utoipa::path(
    get, path = "/readyz", tag = "operations",
    responses((status = 200, description = "They do", body = String), (status = 503)),
)]
async fn readyz(State(service): State<Arc<Service>>) -> Result<&'static str> {
    let unready = |code, cause| Problem::new(code, cause, "see the server's log");
    if service.stopping.is_cancelled() {
        return Err(unready(Code::Draining, "the process is shutting down"));
    }
    let check = async { tokio::try_join!(service.check(), service.check_space()) };
    match tokio::time::timeout(CHECK_TIMEOUT, check).await {
        Ok(Ok(_)) => Ok("ready\n"),
        Ok(Err(error)) if error.is_disk_full() => Err(Problem::new(
            Code::Unavailable,
            "the server's disk is full",
            "delete jobs or free some space",
        )),
        Ok(Err(error)) if error.is_outage() || error.is_refusal() => Err(error.into()),
        Ok(Err(error)) => {
            tracing::error!(%error, "not ready");
            Err(unready(Code::Unavailable, "a store cannot be read"))
        }
        Err(_) => Err(unready(Code::Unavailable, "a store does not answer")),
    }
}

/// Metrics for Prometheus
#[utoipa::path(
    get, path = "/metrics", tag = "operations",
    responses((status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text")),
)]
async fn metrics(State(service): State<Arc<Service>>) -> impl IntoResponse {
    (
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        service.scrape().await,
    )
}
