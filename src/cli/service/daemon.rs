//! `coldcall serve` and `coldcall worker`.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;

use clap::builder::BoolishValueParser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::Outcome;
use crate::api;
use crate::error::text::shown;
use crate::jobs::{self, RetentionSettings, Service, StoreSettings, WorkerSettings};

/// After the drain timeout, the time to hand unfinished jobs back.
const HAND_BACK_TIMEOUT: Duration = Duration::from_secs(3);

/// For the headers of a request for a worker's health or metrics.
const METRICS_STALL_TIMEOUT: Duration = Duration::from_mins(1);

struct Server {
    listener: TcpListener,
    router: Router,
    stall_timeout: Duration,
}

#[derive(clap::Args)]
pub struct ServeArguments {
    /// Where the API listens; port 0 picks a free one
    #[arg(
        long,
        env = "COLDCALL_LISTEN",
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:8080"
    )]
    listen: String,
    /// Listen beyond loopback although no token is set
    #[arg(long, env = "COLDCALL_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    allow_anonymous: bool,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    api: api::Settings,
    #[command(flatten)]
    retention: RetentionSettings,
}

#[derive(clap::Args)]
pub struct WorkerArguments {
    /// Where /healthz, /readyz and /metrics are served [default: nowhere]
    #[arg(long, env = "COLDCALL_METRICS_LISTEN", value_name = "HOST:PORT")]
    metrics_listen: Option<String>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// How log lines are written to stderr [default: text on a terminal, otherwise json]
    #[arg(long, env = "COLDCALL_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// Which lines are logged: a level, or target=level pairs separated by commas
    #[arg(
        long,
        env = "COLDCALL_LOG",
        value_name = "FILTER",
        default_value = "warn,coldcall=info"
    )]
    log: Targets,
    #[command(flatten)]
    stores: StoreSettings,
    #[command(flatten)]
    workers: WorkerSettings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub async fn serve(arguments: ServeArguments) -> Outcome {
    let ServeArguments {
        listen,
        allow_anonymous,
        shared,
        api,
        retention,
    } = arguments;
    api.check_tokens()?;
    let addresses = resolve(&listen).await?;
    let is_on_loopback = addresses.iter().all(|address| address.ip().is_loopback());
    if !allow_anonymous && !api.has_tokens() && !is_on_loopback {
        let remedy = "set COLDCALL_WRITE_TOKEN, or pass --allow-anonymous";
        return Err(format!(
            "anyone who reaches {listen} could read and delete every job; {remedy}"
        )
        .into());
    }
    let listener = bind(&listen, &addresses).await?;
    let service = shared.open().await?;
    tokio::spawn(service.clone().enforce_retention(retention));
    let server = Server {
        listener,
        stall_timeout: api.stall_timeout,
        router: api::router(service.clone(), api, shared.workers.clone(), is_on_loopback),
    };
    run_until_stopped(service, shared.workers, Some(server)).await
}

pub async fn work(
    WorkerArguments {
        metrics_listen,
        shared,
    }: WorkerArguments,
) -> Outcome {
    if shared.stores.database_url.is_none() || shared.stores.blob_url.is_none() {
        return Err("a worker needs the --database-url and --blob-url of its servers".into());
    }
    if shared.workers.count() == 0 {
        return Err("a worker with --workers 0 would do nothing; give 1 or more".into());
    }
    let listener = match metrics_listen {
        Some(listen) => Some(bind(&listen, &resolve(&listen).await?).await?),
        None => None,
    };
    let service = shared.open().await?;
    let server = listener.map(|listener| Server {
        listener,
        router: api::operations_router(service.clone()),
        stall_timeout: METRICS_STALL_TIMEOUT,
    });
    run_until_stopped(service, shared.workers, server).await
}

impl Shared {
    async fn open(&self) -> jobs::Result<Arc<Service>> {
        let on_terminal = io::stderr().is_terminal();
        // Otherwise a log on a full disk would end in a panic.
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .log_internal_errors(false);
        let logs = tracing_subscriber::registry().with(self.log.clone());
        match self.log_format.unwrap_or(if on_terminal {
            LogFormat::Text
        } else {
            LogFormat::Json
        }) {
            LogFormat::Text => logs
                .with(
                    lines
                        .fmt_fields(debug_fn(write_field).delimited(" "))
                        .with_target(false)
                        .with_ansi(on_terminal),
                )
                .init(),
            LogFormat::Json => logs
                .with(lines.json().flatten_event(true).with_span_list(false))
                .init(),
        }
        // Each waiting client holds a descriptor, and the usual soft limit is 1024.
        let descriptors = getrlimit(Resource::Nofile);
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: descriptors.maximum,
                ..descriptors
            },
        );
        Service::open(&self.stores).await
    }
}

/// A value may hold a user's or a peer's text, which must not start a line of its own.
fn write_field(
    out: &mut Writer,
    field: &tracing::field::Field,
    value: &dyn std::fmt::Debug,
) -> std::fmt::Result {
    let value = shown(&format!("{value:?}"));
    match field.name() {
        "message" => out.write_str(&value),
        name => write!(out, "{name}={value}"),
    }
}

async fn resolve(listen: &str) -> Result<Vec<SocketAddr>, String> {
    let addresses = tokio::net::lookup_host(listen).await;
    Ok(addresses
        .map_err(|error| format!("cannot listen on {listen}: {error}; write it as HOST:PORT"))?
        .collect())
}

async fn bind(listen: &str, addresses: &[SocketAddr]) -> Result<TcpListener, String> {
    TcpListener::bind(addresses)
        .await
        .map_err(|error| format!("cannot listen on {listen}: {error}"))
}

async fn run_until_stopped(
    service: Arc<Service>,
    workers: WorkerSettings,
    server: Option<Server>,
) -> Outcome {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stop_signal =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    let mut tasks = JoinSet::new();
    let url = server
        .as_ref()
        .map(|server| server.listener.local_addr())
        .transpose()?
        .map(|at| format!("http://{at}"));
    if let Some(Server {
        listener,
        router,
        stall_timeout,
    }) = server
    {
        tasks.spawn(api::listen(
            listener,
            router,
            stall_timeout,
            service.stopping.clone(),
        ));
    }
    tasks.spawn(jobs::plan_sweeps(service.clone(), workers.clone()));
    tasks.spawn(jobs::work(service.clone(), workers.clone()));
    tracing::info!(
        url,
        workers = workers.count(),
        version = env!("CARGO_PKG_VERSION"),
        "ready"
    );

    tokio::select! {
        () = stop_signal() => {}
        _ = tasks.join_next() => return Err("the server or its workers stopped unasked".into()),
    }
    tracing::info!("draining; a second signal stops at once");
    service.stopping.cancel();
    let drained = async {
        tasks.join_all().await;
        service.close().await;
    };
    tokio::select! {
        _ = tokio::time::timeout(workers.drain_timeout + HAND_BACK_TIMEOUT, drained) => {}
        () = stop_signal() => {}
    }
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}
