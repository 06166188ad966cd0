//! The flags of `serve` that shape the API.

use std::num::NonZeroU16;
use std::time::Duration;

use axum::http::HeaderValue;
use bytesize::ByteSize;

use super::hosts;
use crate::jobs::{cores, memory, period};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "API")]
pub struct Settings {
    /// A bearer token that may read; separate several with commas
    #[arg(
        long,
        env = "COLDCALL_READ_TOKEN",
        value_name = "TOKEN",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub(super) read_token: Vec<String>,
    /// A bearer token that may also submit, cancel and delete
    #[arg(
        long,
        env = "COLDCALL_WRITE_TOKEN",
        value_name = "TOKEN",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub(super) write_token: Vec<String>,
    /// A site whose pages may call the API, such as https://dashboards.example.com
    #[arg(long, env = "COLDCALL_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    pub(super) cors_origin: Vec<HeaderValue>,
    /// A name, besides localhost and its addresses, under which a server without tokens is reached
    #[arg(long, env = "COLDCALL_ALLOW_HOST", value_name = "NAME", value_delimiter = ',', value_parser = hosts::parse)]
    pub(super) allow_host: Vec<url::Host>,
    /// The largest request body
    #[arg(
        long,
        env = "COLDCALL_MAX_UPLOAD",
        value_name = "SIZE",
        default_value = "32GiB"
    )]
    pub(super) max_upload: ByteSize,
    /// The most jobs that may wait for a worker
    #[arg(
        long,
        env = "COLDCALL_MAX_QUEUED",
        value_name = "N",
        default_value_t = 10_000
    )]
    pub(super) max_queued: u32,
    /// Give up on headers, an upload or a rendered download that make no progress for this long
    #[arg(long, env = "COLDCALL_STALL_TIMEOUT", value_name = "TIME", default_value = "1m", value_parser = period)]
    pub stall_timeout: Duration,
    /// Memory for decoded results [default: 1GiB, or an eighth of a container's limit]
    #[arg(long, env = "COLDCALL_CACHE_SIZE", value_name = "SIZE")]
    cache_size: Option<ByteSize>,
    /// Quick views that are rendered at once, and likewise downloads [default: two for each core]
    #[arg(long, env = "COLDCALL_RENDERS", value_name = "N")]
    renders: Option<NonZeroU16>,
}

impl Settings {
    pub fn has_tokens(&self) -> bool {
        self.tokens().next().is_some()
    }

    /// Beyond loopback a server cannot know its own names, unless it is told them.
    pub(super) fn checks_hosts(&self, is_on_loopback: bool) -> bool {
        !self.has_tokens() && (is_on_loopback || !self.allow_host.is_empty())
    }

    /// Not left to clap, whose message would quote the token.
    pub fn check_tokens(&self) -> Result<(), &'static str> {
        let sound =
            |token: &String| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let fault = "a token is empty, or has a space or a character outside ASCII; try `openssl rand -hex 32`";
        if self.tokens().all(sound) {
            Ok(())
        } else {
            Err(fault)
        }
    }

    fn tokens(&self) -> impl Iterator<Item = &String> {
        self.read_token.iter().chain(&self.write_token)
    }

    pub(super) fn cache_size(&self) -> u64 {
        let usual = ByteSize::gib(1)
            .as_u64()
            .min(memory::for_cache().unwrap_or(u64::MAX));
        self.cache_size.map_or(usual, |size| size.as_u64())
    }

    pub(super) fn renders(&self) -> usize {
        self.renders
            .map_or(2 * cores(), |renders| renders.get().into())
    }
}

/// As a browser would send it.
fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let origin = url::Url::parse(text)
        .map(|url| url.origin())
        .ok()
        .filter(url::Origin::is_tuple);
    origin
        .and_then(|origin| origin.ascii_serialization().parse().ok())
        .ok_or("give a scheme and a host")
}
