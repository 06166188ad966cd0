//! Writes a job's plan into one distributed ThinLTO index.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::background::compute;
use super::binaries::NameQuery;
use super::parameters::{JobIds, Query};
use super::results::result_file;
use super::schema::FileBytes;
use super::upload::Upload;
use super::{Api, Result, Shared, uninterrupted};
use crate::analysis::upload;
use crate::error::{Code, InputError};
use crate::jobs::results::PLAN_FILE;
use crate::jobs::{JobId, Role, StoredFile};
use crate::thinlto::Objects;
use crate::thinlto::apply::Rewriter;

/// A POST that changes nothing, so a read token will do.
pub const ROUTE: &str = "/v1/jobs/{id}/apply";
/// An index is read into memory. Those of large programs have a few megabytes.
const MAX_INDEX_BYTES: u64 = 1 << 30;

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(apply_plan))
}

self_cell::self_cell! {
    /// A job's objects, with its plan checked against them once for all the indexes of the build.
    struct Build {
        owner: Objects,
        #[covariant]
        dependent: Rewriter,
    }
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
        return Err(
            InputError::new(Code::TooLarge, cause, "send one *.thinlto.bc file")
                .in_file(&index.name)
                .into(),
        );
    }
    let permit = api.lanes.bulk.acquire().await;
    let rewritten = uninterrupted(async move {
        let _permit = permit;
        let build = api
            .cached(&id.to_string(), load_build(&api, id, &plan))
            .await?;
        let bytes = tokio::fs::read(&index.path).await?;
        drop(upload);
        Ok(compute(move || build.borrow_dependent().rewrite(&index.name, &bytes)).await??)
    });
    Ok((
        [(header::CONTENT_TYPE, "application/octet-stream")],
        rewritten.await?,
    ))
}

async fn load_build(api: &Api, id: JobId, plan: &StoredFile) -> Result<(Build, usize)> {
    let (service, limits) = (&api.service, api.limits);
    let folder = service.scratch.folder()?;
    let inputs = service.files(id, Role::Input).await?;
    let files = service.fetch(&inputs, &folder).await?;
    let objects = compute(move || upload::read_objects(&files, limits)).await??;
    if objects.is_empty() {
        let cause = "this job was given no ThinLTO objects";
        return Err(InputError::new(
            Code::WrongJobKind,
            cause,
            "submit the objects with the profile",
        )
        .into());
    }
    let plan = service.blobs.read(&plan.key).await?;
    let weight = plan.len() + weight(&objects);
    Ok((
        compute(move || Build::try_new(objects, |objects| Rewriter::new(&plan, objects))).await??,
        weight,
    ))
}

/// Roughly the bytes of memory that they hold.
fn weight(objects: &Objects) -> usize {
    const ROW_BYTES: usize = 128;
    let modules = objects.modules.rows().iter().map(|module| {
        let rows = module.symbols.len() + module.site_callees.len() + module.contexts.len();
        module.strings.len() + module.debug_names.len() + rows * ROW_BYTES
    });
    modules.sum()
}
