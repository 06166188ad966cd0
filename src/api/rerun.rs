//! A new job from the files, options and labels of an old one.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use utoipa::IntoParams;
use utoipa::openapi::Type;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::{Retry, borrowed_by, enqueue, idempotency_key, skip_unknown_parameter};
use super::parameters::{JobIds, JobOptions, Pairs};
use super::schema::{self, Files, parameter};
use super::upload::{Upload, is_multipart};
use super::{Api, Problem, Result, Shared, uninterrupted, wire};
use crate::error::Code;
use crate::jobs::{Role, StoredFile, Submission};

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(rerun))
}

struct Changes;

impl IntoParams for Changes {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let names = || schema::array_of(schema::string());
        vec![
            parameter("without_file", "The name of a file to leave out", names()),
            parameter(
                "without_file_at",
                "The place in the job's `files`, from 0, of one to leave out although another has its name",
                schema::array_of(schema::of_type(Type::Integer).minimum(Some(0))),
            ),
            parameter("without_label", "The key of a label to leave out", names()),
            skip_unknown_parameter(),
        ]
    }
}

/// Run a job's files again
///
/// Makes a trial: a new job that is no label's profile or baseline until it is accepted. Options and labels that are
/// not given are kept from the first. A multipart body adds files, each in place of any old one of its name.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/rerun", operation_id = "rerun_job", tag = "jobs",
    params(JobOptions, Changes, Retry),
    request_body(content = Option<Files>, content_type = "multipart/form-data"),
    responses(
        (status = 202, description = "The new job", body = wire::Job, headers(("Location" = String))),
        (status = 408), (status = 409), (status = 413), (status = 429), (status = 507),
    ),
)]
async fn rerun(State(api): Shared, JobIds([id]): JobIds<1>, request: Request) -> Result<Response> {
    let declared = [
        JobOptions::into_params(|| None),
        Changes::into_params(|| None),
    ]
    .concat();
    let mut pairs = Pairs::read(request.uri().query(), declared)?;
    let idempotency_key = idempotency_key(request.headers())?;
    let mut files = api.service.files(id, Role::Input).await?;
    let executables = api.service.files(id, Role::Binary).await?;
    // After the files: if the job is still here, none of them was missed.
    let first = api.job(id).await?;
    let profile = borrowed_by(&api, &first).await?;
    let mut first = first.request;

    leave_out_places(&mut files, &pairs.take("without_file_at"))?;
    files.extend(executables);
    leave_out(&mut files, &pairs.take("without_file"))?;
    for key in pairs.take("without_label") {
        first.labels.remove(&key);
    }
    let skip_unknown = pairs.flag("skip_unknown")?.unwrap_or(first.skip_unknown);
    let labels = pairs.labels(first.labels)?;
    let options = pairs.options(&first.options)?;
    let added = added_files(&api, request).await?;
    uninterrupted(async move {
        if let Some(added) = added {
            files.retain(|old| added.files.iter().all(|new| new.name != old.name));
            files.extend(api.service.store(&added.files).await?);
        }
        if files.is_empty() {
            return Err(Problem::new(
                Code::EmptyUpload,
                "no file is left",
                "keep one, or add one",
            ));
        }
        enqueue(
            &api,
            Submission {
                options,
                labels,
                idempotency_key,
                files,
                profile,
                skip_unknown,
                is_pending: false,
                rerun_of: Some(id),
            },
        )
        .await
    })
    .await
}

fn leave_out_places(files: &mut Vec<StoredFile>, places: &[String]) -> Result<()> {
    let parse = |text: &String| {
        let place = text.parse().ok().filter(|&place| place < files.len());
        place.ok_or_else(|| {
            let cause = format!(
                "without_file_at is {text:?}, and the job has {} files",
                files.len()
            );
            Problem::new(Code::InvalidOption, cause, "count its files from 0")
        })
    };
    let places: BTreeSet<usize> = places.iter().map(parse).collect::<Result<_>>()?;
    for place in places.into_iter().rev() {
        files.remove(place);
    }
    Ok(())
}

fn leave_out(files: &mut Vec<StoredFile>, names: &[String]) -> Result<()> {
    if let Some(name) = names
        .iter()
        .find(|&name| files.iter().all(|file| file.name != *name))
    {
        let cause = format!("without_file is {name:?}, and the job has no such file");
        return Err(Problem::new(
            Code::InvalidOption,
            cause,
            "name one of its files",
        ));
    }
    files.retain(|file| !names.contains(&file.name));
    Ok(())
}

/// Any other body is ignored, since some clients cannot send a POST without one.
async fn added_files(api: &Api, request: Request) -> Result<Option<Upload>> {
    if !is_multipart(&request) {
        return Ok(None);
    }
    api.service.check_space().await?;
    Upload::receive(api, request, "upload").await.map(Some)
}
