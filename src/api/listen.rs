//! Accepts connections. `axum::serve` would wait for ever for a request's headers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Once `stopping` is cancelled, it answers the requests that have begun and returns.
///
/// A connection is dropped when its next request's headers take longer than `patience`.
pub async fn listen(
    mut listener: TcpListener,
    router: Router,
    patience: Duration,
    stopping: CancellationToken,
) {
    let connections = TaskTracker::new();
    while let Some((stream, _)) = stopping
        .run_until_cancelled(Listener::accept(&mut listener))
        .await
    {
        connections.spawn(converse(stream, router.clone(), patience, stopping.clone()));
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn converse(
    stream: TcpStream,
    router: Router,
    patience: Duration,
    stopping: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let has_asked = Arc::new(AtomicBool::new(false));
    let (router, asked) = (TowerToHyperService::new(router), has_asked.clone());
    let answer = service_fn(move |request| {
        asked.store(true, Ordering::Relaxed);
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(patience);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), answer));
    // A graceful end would wait for the rest of a first request's headers.
    if stopping
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
        && has_asked.load(Ordering::Relaxed)
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
