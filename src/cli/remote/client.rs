//! Calls a server, and tries again where that may help.

use std::io;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use url::Url;

use crate::api::wire;
use crate::error::text::printable;
use crate::jobs::period;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Settings {
    /// The server's address
    #[arg(
        long,
        env = "COLDCALL_SERVER",
        value_name = "URL",
        default_value = "http://127.0.0.1:8080"
    )]
    server: Url,
    /// A bearer token with write scope
    #[arg(long, env = "COLDCALL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// How often a request is tried again, with pauses that double up to 30 s
    #[arg(long, env = "COLDCALL_RETRIES", value_name = "N", default_value_t = 8)]
    retries: u32,
    /// Give a request up, and try it again, once none of it has moved for this long
    #[arg(long, env = "COLDCALL_SILENCE_TIMEOUT", value_name = "TIME", default_value = "10m", value_parser = period)]
    silence_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server answered {status}: {detail}")]
    Refused {
        status: StatusCode,
        detail: String,
        retry_after: Option<Duration>,
    },
    #[error("no answer from {}: {}", .0.url().map_or("the server".into(), |url| url.origin().ascii_serialization()), root_cause(.0))]
    Network(#[from] reqwest::Error),
    #[error("the server has been silent for {}", humantime::format_duration(*.0))]
    Silent(Duration),
    #[error(transparent)]
    Local(#[from] io::Error),
}

impl Error {
    fn may_pass(&self) -> bool {
        match self {
            Self::Refused { status, .. } => [408, 429, 502, 503, 504].contains(&status.as_u16()),
            Self::Network(error) => !error.is_builder(),
            Self::Silent(_) => true,
            Self::Local(_) => false,
        }
    }
}

fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    });
    causes.last().expect("it starts with one").to_string()
}

pub struct Client {
    http: reqwest::Client,
    settings: Settings,
}

impl Client {
    pub fn new(settings: Settings) -> Result<Self, String> {
        if !["http", "https"].contains(&settings.server.scheme()) {
            return Err(format!(
                "--server is {}; start it with http:// or https://",
                settings.server
            ));
        }
        let mut builder =
            reqwest::Client::builder().user_agent(concat!("coldcall/", env!("CARGO_PKG_VERSION")));
        if settings.server.scheme() == "http" {
            // A slim CI image may have no certificates, and loading none is an error.
            builder = builder.tls_certs_only([]);
        }
        let http = builder
            .connect_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| root_cause(&error))?;
        Ok(Self { http, settings })
    }

    /// `path` starts with a slash.
    pub fn url(&self, path: &str, query: &[(String, String)]) -> Url {
        let mut url = self.settings.server.clone();
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// Without any password that the server's address has, since it is for a log.
    pub fn dashboard_url(&self, job: &str) -> String {
        let home = self.url("/", &[]);
        format!(
            "{}{}#/jobs/{job}",
            home.origin().ascii_serialization(),
            home.path()
        )
    }

    pub fn request(
        &self,
        method: Method,
        path: &str,
        query: &[(String, String)],
    ) -> RequestBuilder {
        let request = self.http.request(method, self.url(path, query));
        match &self.settings.token {
            Some(token) => request.bearer_auth(token.trim()),
            None => request,
        }
    }

    /// Returns once the bar has stood still for too long.
    async fn silence(&self, bar: &ProgressBar) -> Error {
        const LOOKS: u32 = 10;
        let limit = self.settings.silence_timeout;
        let (mut position, mut still_for) = (bar.position(), 0);
        while still_for < LOOKS {
            tokio::time::sleep(limit / LOOKS).await;
            still_for = if bar.position() == position {
                still_for + 1
            } else {
                0
            };
            position = bar.position();
        }
        Error::Silent(limit)
    }

    /// `call` must be safe to repeat. A long one must move the bar.
    pub async fn retrying<T>(
        &self,
        bar: &ProgressBar,
        call: impl AsyncFn() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let call = async || tokio::select! { outcome = call() => outcome, silence = self.silence(bar) => Err(silence) };
        let mut backoff = FIRST_PAUSE;
        for _ in 0..self.settings.retries {
            let error = match call().await {
                Err(error) if error.may_pass() => error,
                settled => return settled,
            };
            let asked = if let Error::Refused {
                retry_after: Some(time),
                ..
            } = error
            {
                time
            } else {
                Duration::ZERO
            };
            // Spread out, so that a farm's clients do not all come back at once.
            let pause = backoff
                .max(asked)
                .min(LONGEST_PAUSE)
                .mul_f64(1.0 + fastrand::f64() / 2.0);
            bar.suspend(|| {
                eprintln!(
                    "coldcall: {error} (trying again in {:.1} s)",
                    pause.as_secs_f64()
                )
            });
            tokio::time::sleep(pause).await;
            backoff = LONGEST_PAUSE.min(backoff * 2);
        }
        call().await
    }
}

/// Sends a request, and makes an error of any answer but a success.
pub async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let seconds = response
        .headers()
        .get(header::RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    let detail = match response.json::<wire::Problem>().await {
        _ if status == StatusCode::UNAUTHORIZED => {
            "it needs a token that it knows; set COLDCALL_TOKEN".into()
        }
        Ok(problem) => printable(&problem.fault.detail),
Err(_) if status == StatusCode::PAYLOAD_TOO_LARGE => "a proxy in front of it refuses uploads of this size; compress the files, or raise the proxy's limit (in nginx, client_max_body_size)".into(),
Err(_) if [502, 503, 504].contains(&status.as_u16()) => "a proxy in front of it got no answer from it".into(),
        Err(_) => "it gave no reason; check --server".into(),
    };
    Err(Error::Refused {
        status,
        detail,
        retry_after: seconds.map(Duration::from_secs),
    })
}

/// Drawn on stderr if that is a terminal, and wiped when dropped.
pub fn progress_bar(length: u64, template: &str) -> ProgressBar {
    ProgressBar::new(length)
        .with_style(ProgressStyle::with_template(template).expect("the template is ours"))
}
