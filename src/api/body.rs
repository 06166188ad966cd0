//! Holds every request body to the limits on size and stalling.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};

use super::{Api, Problem, Result, Shared};
use crate::error::Code;
use crate::views::text;

/// The multipart parser keeps in memory what lies between files.
const MAX_UNSPOOLED_BYTES: u64 = 32 << 20;
/// Many clients read no answer until they have sent everything, so a refused body is read on for this long.
const LINGER: Duration = Duration::from_secs(10);

/// What the reader of a body shares with its handler, past the parsers between them.
#[derive(Default)]
pub struct Meter {
    fault: OnceLock<Problem>,
    unspooled: AtomicU64,
}

impl Meter {
    pub fn note_spooled(&self) {
        self.unspooled.store(0, Ordering::Relaxed);
    }

    /// Why the body could not be read: a limit if one was passed, or else what the parser says.
    pub fn explain(&self, cause: impl std::fmt::Display) -> Problem {
        self.fault
            .get()
            .cloned()
            .unwrap_or_else(|| malformed(cause))
    }
}

pub async fn meter(State(api): Shared, request: Request, next: Next) -> Response {
    let (mut head, mut body) = request.into_parts();
    let meter = Arc::new(Meter::default());
    head.extensions.insert(meter.clone());
    if !body.is_end_stream() {
        let declared = body.size_hint().lower();
        let sending = !head.headers.contains_key(header::EXPECT);
        let reader = Reader {
            chunks: Some(body.into_data_stream()),
            api,
            meter,
            declared,
            received: 0,
            sending,
        };
        body = Body::from_stream(stream::try_unfold(reader, async |mut reader| match reader
            .next()
            .await
        {
            Ok(chunk) => Ok(chunk.map(|chunk| (chunk, reader))),
            Err(problem) => {
                reader.meter.fault.get_or_init(|| problem);
                Err(io::Error::other("the body was refused"))
            }
        }));
    }
    next.run(Request::from_parts(head, body)).await
}

struct Reader {
    chunks: Option<BodyDataStream>,
    api: Arc<Api>,
    meter: Arc<Meter>,
    declared: u64,
    received: u64,
    /// False while the client waits for `100 Continue`, and once it has sent everything.
    sending: bool,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        self.check_size()?;
        let chunks = self.chunks.as_mut().expect("only drop takes it");
        let patience = self.api.settings.stall_timeout;
        let chunk = tokio::time::timeout(patience, chunks.next()).await;
        self.sending = matches!(chunk, Ok(Some(Ok(_))));
        let chunk = chunk.map_err(|_| {
            let cause = format!(
                "nothing arrived for {}",
                humantime::format_duration(patience)
            );
            Problem::new(Code::UploadStalled, cause, "send the upload again")
        })?;
        let chunk = chunk.transpose().map_err(malformed)?;
        let length = chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.received += length;
        self.check_size()?;
        if self.meter.unspooled.fetch_add(length, Ordering::Relaxed) > MAX_UNSPOOLED_BYTES {
            return Err(malformed(format!(
                "{} of it belong to no file",
                text::limit(MAX_UNSPOOLED_BYTES)
            )));
        }
        Ok(chunk)
    }

    fn check_size(&self) -> Result<()> {
        let limit = self.api.settings.max_upload.as_u64();
        if self.declared.max(self.received) > limit {
            let remedy = "compress the files, or raise the server's --max-upload";
            return Err(Problem::new(
                Code::UploadTooLarge,
                format!("the upload is over {}", text::limit(limit)),
                remedy,
            ));
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some(mut chunks) = self.chunks.take().filter(|_| self.sending) {
            tokio::spawn(tokio::time::timeout(LINGER, async move {
                while let Some(Ok(_)) = chunks.next().await {}
            }));
        }
    }
}

fn malformed(cause: impl std::fmt::Display) -> Problem {
    let remedy = "send one file as the whole body, or several as multipart/form-data";
    Problem::new(
        Code::MalformedUpload,
        format!("the body cannot be read: {cause}"),
        remedy,
    )
}
