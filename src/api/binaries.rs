//! Executables, stored once for the many raw profiles that they write.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{NoParameters, Query};
use super::schema::FileBytes;
use super::upload::Upload;
use super::{Api, Problem, Result, Shared, uninterrupted, wire};
use crate::analysis;
use crate::error::{Code, InputError};
use crate::formats::symbols::is_build_id;
use crate::jobs::{StoredFile, blocking};

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(put, head))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct NameQuery {
    /// What messages call the file
    pub name: Option<String>,
}

/// Store an executable
///
/// Later jobs whose raw profiles name this build id use it. Send the file that has the debug information: an
/// executable, a shared library or a separate debug file, which may be compressed. It replaces any earlier one.
#[utoipa::path(
    put, path = "/v1/binaries/{build_id}", operation_id = "put_binary", tag = "binaries", params(NameQuery),
    request_body(content = FileBytes, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "It is stored", body = wire::Binary),
        (status = 408), (status = 413), (status = 422), (status = 507),
    ),
)]
async fn put(
    State(api): Shared,
    path: Result<Path<String>, PathRejection>,
    Query(query): Query<NameQuery>,
    request: Request,
) -> Result<Json<wire::Binary>> {
    let build_id = normalize(&path.map(|path| path.0).unwrap_or_default())?;
    api.service.check_space().await?;
    let upload = Upload::receive(&api, request, query.name.as_deref().unwrap_or(&build_id)).await?;
    uninterrupted(async move {
        let file = upload.only_file()?;
        let input = file.input();
        let limits = api.limits;
        let permit = api.lanes.bulk.acquire().await;
        let found = blocking(move || analysis::upload::build_id(&input, limits)).await??;
        drop(permit);
        if found.as_ref() != Some(&build_id) {
            return Err(mismatch(found, &build_id).in_file(&file.name).into());
        }
        api.service.put_binary(&build_id, file).await?;
        Ok(Json(wire::Binary {
            build_id,
            size: file.size,
            hash: file.hash.to_string(),
        }))
    })
    .await
}

fn mismatch(found: Option<String>, claimed: &str) -> InputError {
    match found {
        Some(found) => {
            let remedy = format!("put it at /v1/binaries/{found}");
            InputError::new(
                Code::WrongBuildId,
                format!("its build id is {found}, not {claimed}"),
                remedy,
            )
        }
        None => InputError::new(
            Code::NoBuildId,
            "it is not an ELF file with a build id",
            "link it with -Wl,--build-id",
        ),
    }
}

/// Ask whether an executable is stored
///
/// Asking counts as a use, so retention keeps it for the job that follows.
#[utoipa::path(
    head, path = "/v1/binaries/{build_id}", operation_id = "head_binary", tag = "binaries",
    responses((status = 200, description = "It is stored", headers(
        ("ETag" = String, description = "The file's BLAKE3 hash, in hex and in quotes"),
    ))),
)]
async fn head(
    State(api): Shared,
    path: Result<Path<String>, PathRejection>,
    _: Query<NoParameters>,
) -> Result<impl IntoResponse> {
    let file = find(&api, &path.map(|path| path.0).unwrap_or_default()).await?;
    Ok([(header::ETAG, format!("\"{}\"", file.hash))])
}

pub async fn find(api: &Api, build_id: &str) -> Result<StoredFile> {
    let build_id = normalize(build_id)?;
    api.service.use_binary(&build_id).await?.ok_or_else(|| {
        let cause = format!("no executable with build id {build_id} is stored");
        Problem::new(
            Code::BinaryNotFound,
            cause,
            format!("PUT it at /v1/binaries/{build_id}"),
        )
    })
}

pub(super) fn normalize(text: &str) -> Result<String> {
    if !is_build_id(text) {
        let remedy = "give the hex digits that `readelf -n` prints";
        return Err(Problem::new(
            Code::InvalidBuildId,
            format!("{text:?} is not a build id"),
            remedy,
        ));
    }
    Ok(text.to_ascii_lowercase())
}
