//! Writes a job's plan into one distributed ThinLTO index.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::binaries::NameQuery;
use super::openapi::FileBytes;
use super::parameters::{JobIds, Query};
use super::results::result_file;
use super::upload::Upload;
use super::{Api, Result, Shared, uninterrupted};
use crate::apply::rewrite_index;
use crate::error::InputError;
use crate::formats::{self, thinlto};
use crate::jobs::{JobId, Role, StoredFile, blocking};
use crate::pipeline::PLAN_FILE;

/// A POST that changes nothing, so a read token will do.
pub const ROUTE: &str = "/v1/jobs/{id}/apply";
/// An index is read into memory. Those of large programs have a few megabytes.
const MAX_INDEX_BYTES: u64 = 1 << 30;

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(apply_plan))
}

/// What every index of one build is rewritten from.
struct Build {
    plan: Bytes,
    objects: thinlto::Objects,
}

/// Write the plan into a ThinLTO index
///
/// Send one `*.thinlto.bc` of the build whose objects the job was given.
#[utoipa::path(
    post, path = ROUTE, tag = "results", params(NameQuery),
    request_body(content = FileBytes, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "The index with the plan in it", body = FileBytes, content_type = "application/octet-stream"),
        (status = 408), (status = 413), (status = 422), (status = 507),
    ),
)]
async fn apply_plan(
    State(api): Shared,
    JobIds([id]): JobIds<1>,
    Query(query): Query<NameQuery>,
    request: Request,
) -> Result<impl IntoResponse> {
    let plan = result_file(&api, id, PLAN_FILE).await?;
    let upload = Upload::receive(&api, request, query.name.as_deref().unwrap_or("upload")).await?;
    let index = upload.only_file()?.clone();
    if index.size > MAX_INDEX_BYTES {
        let cause = format!("it is over {}", bytesize::ByteSize(MAX_INDEX_BYTES));
        return Err(InputError::new("too_large", cause, "send one *.thinlto.bc file").in_file(&index.name).into());
    }
    let rewritten = uninterrupted(async move {
        let _permit = api.permit().await;
        let build = api.cached(&id.to_string(), load_build(&api, id, &plan)).await?;
        let bytes = tokio::fs::read(&index.path).await?;
        drop(upload);
        Ok(blocking(move || rewrite_index(&build.plan, &build.objects, &index.name, &bytes)).await??)
    });
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], rewritten.await?))
}

async fn load_build(api: &Api, id: JobId, plan: &StoredFile) -> Result<(Build, usize)> {
    let (service, limits) = (&api.service, api.limits);
    let (folder, inputs) = (service.scratch.folder()?, service.files(id, Role::Input).await?);
    let files = service.fetch(&inputs, &folder).await?;
    let objects = blocking(move || formats::read(&files, limits).map(|upload| upload.objects)).await??;
    if objects.is_empty() {
        let cause = "this job was given no ThinLTO objects";
        return Err(InputError::new("wrong_job_kind", cause, "submit the objects with the profile").into());
    }
    // Summaries are a small part of their objects, so this errs on the high side.
    let weight = plan.size + inputs.iter().map(|file| file.size).sum::<u64>();
    Ok((Build { plan: service.blobs.read(&plan.key).await?, objects }, weight as usize))
}
