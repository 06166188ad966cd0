//! Gets a response past what lies between a handler and its client: compression, and a proxy.

use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, Version, header};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::io::ReaderStream;

use super::{Api, Result, Shared, background};

/// So little is compressed in less time than handing it over takes.
const MOST_SMALL_BYTES: u64 = 32 << 10;
/// The compressor gives a few kilobytes at a time.
const PIECES_IN_CHUNK: usize = 16;
const CHUNKS_AHEAD: usize = 4;
const MOST_MEASURED_IN_MEMORY: usize = 4 << 20;

#[derive(Clone)]
struct Small;

/// Goes inside the compression, which hides a body's size.
pub async fn mark_small(mut response: Response) -> Response {
    if response
        .body()
        .size_hint()
        .exact()
        .is_some_and(|size| size <= MOST_SMALL_BYTES)
    {
        response.extensions_mut().insert(Small);
    }
    response
}

/// Goes outside the compression.
pub async fn deliver(State(api): Shared, request: Request, next: Next) -> Result<Response> {
    // HTTP/1.0 has no chunks, so without a length a body that breaks off looks whole. nginx speaks it by default.
    let needs_length = request.version() == Version::HTTP_10 && request.method() != Method::HEAD;
    let prefix = forwarded_prefix(request.headers());
    let (mut head, mut body) = next.run(request).await.into_parts();
    if head.headers.contains_key(header::CONTENT_ENCODING)
        && head.extensions.get::<Small>().is_none()
    {
        body = in_background(body, api.settings.stall_timeout);
    }
    if needs_length
        && !head.headers.contains_key(header::CONTENT_LENGTH)
        && body.size_hint().exact().is_none()
    {
        let length;
        (body, length) = measure(&api, body).await?;
        head.headers.insert(header::CONTENT_LENGTH, length.into());
    }
    if let Some(prefix) = prefix
        && let Some(location) = head.headers.get_mut(header::LOCATION)
        && location.as_bytes().starts_with(b"/")
    {
        *location = HeaderValue::from_bytes(&[prefix.as_bytes(), location.as_bytes()].concat())
            .expect("both are header values");
    }
    Ok(Response::from_parts(head, body))
}

/// The path under which a proxy serves this server. Anything but a plain path could lead to another site.
fn forwarded_prefix(headers: &HeaderMap) -> Option<String> {
    let prefix = headers
        .get("x-forwarded-prefix")?
        .to_str()
        .ok()?
        .trim_end_matches('/');
    let is_plain = prefix
        .bytes()
        .all(|letter| letter.is_ascii_alphanumeric() || b"/-._~%".contains(&letter));
    (is_plain && prefix.starts_with('/') && !prefix.starts_with("//")).then(|| prefix.into())
}

/// A body compresses on the thread that reads it, so a background thread does.
fn in_background(body: Body, patience: Duration) -> Body {
    // `None` marks the end. A channel that closes without it has broken off.
    let (sender, receiver) = mpsc::channel::<Option<Bytes>>(CHUNKS_AHEAD);
    background::runtime().spawn(async move {
        let mut chunks = body.into_data_stream().try_ready_chunks(PIECES_IN_CHUNK);
        while let Ok(pieces) = chunks.try_next().await {
            let chunk = pieces.map(|pieces| Bytes::from(pieces.concat()));
            let is_end = chunk.is_none();
            if sender.send_timeout(chunk, patience).await.is_err() || is_end {
                return;
            }
            tokio::task::yield_now().await;
        }
    });
    let chunks = stream::try_unfold(receiver, async |mut receiver| match receiver.recv().await {
        Some(chunk) => Ok(chunk.map(|chunk| (chunk, receiver))),
        None => Err(io::Error::other("the body broke off")),
    });
    Body::from_stream(chunks.fuse())
}

/// Reads a body to its end, and gives it back with its length.
async fn measure(api: &Api, body: Body) -> io::Result<(Body, u64)> {
    let mut chunks = body.into_data_stream().map_err(io::Error::other);
    let mut start = Vec::new();
    while start.len() < MOST_MEASURED_IN_MEMORY {
        let Some(chunk) = chunks.try_next().await? else {
            let length = start.len() as u64;
            return Ok((start.into(), length));
        };
        start.extend_from_slice(&chunk);
    }
    let mut file = tokio::fs::File::from_std(api.service.scratch.file()?);
    file.write_all(&start).await?;
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    let length = file.stream_position().await?;
    file.rewind().await?;
    Ok((
        Body::from_stream(ReaderStream::with_capacity(file, 256 << 10)),
        length,
    ))
}
