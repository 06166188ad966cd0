//! Turns a synchronous writer into a response body of any size, in bounded memory.

use std::io::{self, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::{StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::permit::Permit;
use super::{Problem, Result, background};
use crate::error::Error;

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 8;

enum Piece {
    More(Bytes),
    Last(Bytes),
    Failed(Error),
}

struct Writer {
    buffer: Vec<u8>,
    pieces: mpsc::Sender<Piece>,
    patience: Duration,
    permit: Permit,
}

/// Runs `render` off the async threads. An error in its first chunk becomes the response; a later one, or a panic,
/// breaks the connection, so that no client takes a part for the whole. A client that reads nothing for `patience`
/// is dropped.
pub async fn body(
    patience: Duration,
    permit: Permit,
    render: impl FnOnce(&mut dyn Write) -> Result<(), Error> + Send + 'static,
) -> Result<Body> {
    let (pieces, mut receiver) = mpsc::channel(CHUNKS_AHEAD);
    background::runtime().spawn_blocking(move || {
        let mut writer = Writer {
            buffer: Vec::new(),
            pieces,
            patience,
            permit,
        };
        let last = render(&mut writer).map_or_else(Piece::Failed, |()| Piece::Last(writer.take()));
        let _ = writer.send(last);
    });
    let first = match receiver.recv().await {
        Some(Piece::More(bytes)) => bytes,
        Some(Piece::Last(bytes)) => return Ok(bytes.into()),
        Some(Piece::Failed(error)) => return Err(error.into()),
        None => return Err(Problem::internal("a view panicked")),
    };
    let rest = stream::try_unfold(Some(receiver), async |receiver| {
        let Some(mut receiver) = receiver else {
            return Ok(None);
        };
        match receiver.recv().await {
            Some(Piece::More(bytes)) => Ok(Some((bytes, Some(receiver)))),
            Some(Piece::Last(bytes)) => Ok(Some((bytes, None))),
            Some(Piece::Failed(error)) => Err(io::Error::other(error)),
            None => Err(io::Error::other("the view stopped early")),
        }
    });
    Ok(Body::from_stream(
        stream::iter([Ok(first)]).chain(rest).fuse(),
    ))
}

impl Writer {
    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.buffer).into()
    }

    fn send(&mut self, piece: Piece) -> io::Result<()> {
        let Err(unsent) = self.pieces.try_send(piece) else {
            return Ok(());
        };
        let piece = unsent.into_inner();
        let sent = Handle::current().block_on(
            self.permit
                .lend(self.pieces.send_timeout(piece, self.patience)),
        );
        sent.map_err(|_| io::Error::new(io::ErrorKind::BrokenPipe, "the client stopped reading"))
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == CHUNK_BYTES {
            let chunk = self.take();
            self.send(Piece::More(chunk))?;
            self.buffer.reserve(CHUNK_BYTES);
        }
        let taken = bytes.len().min(CHUNK_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::permit::Permits;
    use super::*;

    const LONG: usize = 3 * CHUNKS_AHEAD * CHUNK_BYTES + 7;

    async fn written(length: usize, fails: bool, patience: Duration) -> Result<Body> {
        body(patience, Permits::new(1).acquire().await, move |out| {
            out.write_all(&vec![b'x'; length])?;
            if fails {
                Err(io::Error::other("on purpose").into())
            } else {
                Ok(())
            }
        })
        .await
    }

    async fn length(body: Result<Body>) -> Option<usize> {
        axum::body::to_bytes(body.unwrap(), usize::MAX)
            .await
            .ok()
            .map(|bytes| bytes.len())
    }

    #[tokio::test]
    async fn a_body_arrives_whole_or_fails() {
        let patience = Duration::from_mins(1);
        for size in [0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, LONG] {
            assert_eq!(
                length(written(size, false, patience).await).await,
                Some(size)
            );
        }
        assert!(written(10, true, patience).await.is_err());
        assert_eq!(length(written(LONG, true, patience).await).await, None);
    }

    #[tokio::test]
    async fn a_slow_client_does_not_hold_up_the_next() {
        let (permits, patience) = (Permits::new(1), Duration::from_mins(1));
        let slow = body(patience, permits.acquire().await, |out| {
            Ok(out.write_all(&vec![0; LONG])?)
        })
        .await;
        let next = body(patience, permits.acquire().await, |out| {
            Ok(out.write_all(b"next")?)
        })
        .await;
        assert_eq!(
            (length(next).await, length(slow).await),
            (Some(4), Some(LONG))
        );
    }

    #[tokio::test]
    async fn a_client_that_does_not_read_frees_the_renderer() {
        let (sender, outcome) = tokio::sync::oneshot::channel();
        let unread = body(
            Duration::from_millis(10),
            Permits::new(1).acquire().await,
            move |out| {
                let written = out.write_all(&vec![0; LONG]);
                sender.send(written.is_ok()).unwrap();
                Ok(written?)
            },
        );
        let unread = unread.await;
        assert!(!outcome.await.unwrap());
        assert_eq!(length(unread).await, None);
    }
}
