//! Streams a request's files to the scratch folder, hashing them on the way.

use std::fmt::Display;
use std::pin::pin;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::multipart::Field;
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::header;
use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::body::Meter;
use super::parameters::{JobOptions, check_text, declares};
use super::{Api, Problem, Result};
use crate::error::Code;
use crate::jobs::{Folder, LocalFile};

const MAX_NAME_BYTES: usize = 1024;
/// In a part: its file's name, percent-encoded. Clients disagree on how to quote `filename`.
pub const NAME_HEADER: &str = "coldcall-file-name";
const BUFFER_BYTES: usize = 1 << 20;

/// At least one file. They are removed when this is dropped.
pub struct Upload {
    pub files: Vec<LocalFile>,
    folder: Folder,
    meter: Arc<Meter>,
}

impl Upload {
    /// Takes the parts of a multipart body, or else the whole body as a file called `name`.
    pub async fn receive(api: &Api, request: Request, name: &str) -> Result<Self> {
        let meter = request
            .extensions()
            .get::<Arc<Meter>>()
            .expect("every body is metered")
            .clone();
        let mut upload = Self {
            files: Vec::new(),
            folder: api.service.scratch.folder()?,
            meter,
        };
        if is_multipart(&request) {
            upload.spool_parts(request, api.limits.files).await?;
        } else {
            upload
                .spool(name.into(), request.into_body().into_data_stream())
                .await?;
        }
        if upload.files.iter().all(|file| file.size == 0) {
            let remedy = "send a file, as with `curl --data-binary @FILE` or `curl -F file=@FILE`";
            return Err(Problem::new(
                Code::EmptyUpload,
                "the upload is empty",
                remedy,
            ));
        }
        Ok(upload)
    }

    pub fn only_file(&self) -> Result<&LocalFile> {
        match &self.files[..] {
            [file] => Ok(file),
            files => Err(Problem::new(
                Code::RouteTakesOneFile,
                format!(
                    "the upload has {} files, and this route takes one",
                    files.len()
                ),
                "send each in a request of its own",
            )),
        }
    }

    async fn spool_parts(&mut self, request: Request, max_files: u64) -> Result<()> {
        let mut parts = Multipart::from_request(request, &())
            .await
            .map_err(|error| self.meter.explain(error))?;
        while let Some(part) = parts
            .next_field()
            .await
            .map_err(|error| self.meter.explain(error.body_text()))?
        {
            let field = part.name().unwrap_or("upload");
            if part.file_name().is_none() && declares::<JobOptions>(field) {
                let cause = format!("{field} was sent as a form field");
                return Err(Problem::new(
                    Code::InvalidOption,
                    cause,
                    "put options in the URL's query",
                ));
            }
            if self.files.len() as u64 >= max_files {
                let cause = format!("the upload has more than {max_files} files");
                let remedy = "send fewer, or raise the server's --max-files";
                return Err(Problem::new(Code::UploadHasTooManyFiles, cause, remedy));
            }
            let name = file_name(&part).unwrap_or_else(|| field.into());
            self.spool(
                name,
                part.map(|chunk| chunk.map_err(|error| error.body_text())),
            )
            .await?;
        }
        Ok(())
    }

    /// The name is only ever shown, and is no part of any path.
    async fn spool(
        &mut self,
        name: String,
        chunks: impl Stream<Item = Result<Bytes, impl Display>>,
    ) -> Result<()> {
        check_file_name(&name)
            .map_err(|cause| Problem::new(Code::MalformedUpload, cause, "rename the file"))?;
        let path = self.folder.join(self.files.len().to_string());
        let mut file =
            BufWriter::with_capacity(BUFFER_BYTES, tokio::fs::File::create(&path).await?);
        let mut chunks = pin!(chunks);
        let mut hasher = blake3::Hasher::new();
        while let Some(chunk) = chunks
            .next()
            .await
            .transpose()
            .map_err(|error| self.meter.explain(error))?
        {
            hasher.update(&chunk);
            file.write_all(&chunk).await?;
            self.meter.note_spooled();
        }
        file.flush().await?;
        self.files.push(LocalFile {
            name,
            path,
            size: hasher.count(),
            hash: hasher.finalize(),
        });
        Ok(())
    }
}

pub fn check_file_name(name: &str) -> Result<(), String> {
    check_text("a file's name", name, MAX_NAME_BYTES)
}

fn file_name(part: &Field) -> Option<String> {
    let name = match part.headers().get(NAME_HEADER) {
        Some(encoded) => url::form_urlencoded::parse(encoded.as_bytes())
            .next()?
            .0
            .into_owned(),
        // As browsers and curl write a quotation mark.
        None => part.file_name()?.replace("%22", "\""),
    };
    Some(name).filter(|name| !name.is_empty())
}

pub fn is_multipart(request: &Request) -> bool {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    content_type.is_some_and(|value| {
        value
            .as_bytes()
            .to_ascii_lowercase()
            .starts_with(b"multipart/")
    })
}
