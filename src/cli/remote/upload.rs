//! Sends a job's files, and each executable only if the server lacks it.

use std::io;

use futures_util::{TryFutureExt, TryStreamExt};
use indicatif::ProgressBar;
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::multipart::{Form, Part};
use reqwest::{Body, Method, StatusCode, header};
use tokio_util::io::ReaderStream;

use super::client::{Client, Error, progress_bar, send};
use crate::analysis::upload;
use crate::api::{NAME_HEADER, check_file_name, wire};
use crate::error::text::shown;
use crate::formats::{InputFile, Limits};
use crate::jobs::LocalFile;

const BAR: &str = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";

struct File {
    input: InputFile,
    size: u64,
    build_id: Option<String>,
}

/// `target` is the name of one of the `inputs`.
pub async fn submit(
    client: &Client,
    inputs: &[InputFile],
    target: Option<&str>,
    mut query: Vec<(String, String)>,
    idempotency_key: &str,
) -> Result<wire::Job, Error> {
    let mut files = inputs
        .iter()
        .map(File::inspect)
        .collect::<io::Result<Vec<_>>>()?;
    for file in &mut files {
        // The job finds its target by name, so that is never stored by its build id.
        if target == Some(&file.input.name) {
            file.build_id = None;
        }
    }
    // A wrong address or token shows here, before gigabytes are sent.
    let probe = async || {
        send(client.request(Method::GET, "/v1/jobs", &[("limit".into(), "1".into())])).await
    };
    client.retrying(&ProgressBar::hidden(), probe).await?;

    let mut parts = Vec::new();
    let only_executables = files.iter().all(|file| file.build_id.is_some());
    for file in &files {
        // The server keeps one file for a build id, but a stripped executable and its debug file share theirs.
        let is_alone = |id: &&String| {
            files
                .iter()
                .filter(|other| other.build_id.as_ref() == Some(id))
                .count()
                == 1
        };
        match file
            .build_id
            .as_ref()
            .filter(is_alone)
            .filter(|_| !only_executables)
        {
            Some(build_id) => {
                store_executable(client, file, build_id).await?;
                query.push(("binary".into(), build_id.clone()));
            }
            None => parts.push(file),
        }
    }

    let bar = progress_bar(parts.iter().map(|file| file.size).sum(), BAR).with_message("uploading");
    let post = async || {
        bar.reset();
        let part = |file: &File| {
            Part::stream_with_length(file.body(&bar), file.size)
                .file_name(file.input.name.clone())
                .headers(file.name_header())
        };
        let form = parts
            .iter()
            .fold(Form::new(), |form, file| form.part("file", part(file)));
        let request = client
            .request(Method::POST, "/v1/jobs", &query)
            .header("idempotency-key", idempotency_key);
        Ok(send(request.multipart(form)).await?.json().await?)
    };
    client.retrying(&bar, post).await
}

async fn store_executable(client: &Client, file: &File, build_id: &str) -> Result<(), Error> {
    let (name, path) = (&file.input.name, format!("/v1/binaries/{build_id}"));
    // The build id alone would take a stripped copy for the one with debug information.
    let tag = format!(
        "\"{}\"",
        LocalFile::read(name.clone(), file.input.path.clone())?.hash
    );
    let bar = progress_bar(file.size, BAR).with_message(name.clone());
    match client
        .retrying(&bar, async || {
            send(client.request(Method::HEAD, &path, &[])).await
        })
        .await
    {
        Ok(response)
            if response
                .headers()
                .get(header::ETAG)
                .is_some_and(|stored| *stored == tag) =>
        {
            bar.suspend(|| eprintln!("The server has {name} already"));
            return Ok(());
        }
        Ok(_)
        | Err(Error::Refused {
            status: StatusCode::NOT_FOUND,
            ..
        }) => {}
        Err(error) => return Err(error),
    }
    let put = async || {
        bar.reset();
        let request = client.request(Method::PUT, &path, &[("name".into(), name.clone())]);
        send(
            request
                .header(header::CONTENT_LENGTH, file.size)
                .body(file.body(&bar)),
        )
        .await
    };
    client.retrying(&bar, put).await.map(drop)
}

impl File {
    fn inspect(input: &InputFile) -> io::Result<Self> {
        let InputFile { name, path } = input;
        check_file_name(name).map_err(|cause| {
            io::Error::other(format!(
                "cannot send {}: {cause}; rename the file",
                shown(name)
            ))
        })?;
        let metadata = std::fs::metadata(path).and_then(|metadata| match metadata.is_file() {
            true => std::fs::File::open(path).map(|_| metadata),
            false => Err(io::Error::other(
                "it is not a plain file; name the files, or send a tar archive of them",
            )),
        });
        let size = metadata
            .map_err(|error| io::Error::other(format!("cannot read {name}: {error}")))?
            .len();
        // What is wrong with a file is for the job to say.
        Ok(Self {
            build_id: upload::build_id(input, Limits::default()).ok().flatten(),
            input: input.clone(),
            size,
        })
    }

    fn name_header(&self) -> HeaderMap {
        let encoded: String =
            url::form_urlencoded::byte_serialize(self.input.name.as_bytes()).collect();
        HeaderMap::from_iter([(
            HeaderName::from_static(NAME_HEADER),
            encoded.parse().expect("it is ASCII"),
        )])
    }

    /// Opens the file only when its turn comes, since there may be thousands.
    fn body(&self, bar: &ProgressBar) -> Body {
        let (file, bar) = (tokio::fs::File::open(self.input.path.clone()), bar.clone());
        let chunks = file
            .map_ok(|file| ReaderStream::with_capacity(file, 256 << 10))
            .try_flatten_stream();
        Body::wrap_stream(chunks.inspect_ok(move |chunk| bar.inc(chunk.len() as u64)))
    }
}
