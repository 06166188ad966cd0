//! Refuses requests that name the server as a stranger would.
//!
//! A web page can point its own name at 127.0.0.1, and then read a local server as its own site (DNS
//! rebinding). Only the `Host` header, which still has the page's name, tells such a request apart.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header;
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::Response;
use url::Host;

use super::{Problem, Result};
use crate::error::Code;

/// Besides loopback names, it serves the `listed` ones.
pub async fn guard(
    State(listed): State<Arc<[Host]>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    // A request without the header is not a browser's.
    for value in request.headers().get_all(header::HOST) {
        let authority = Authority::try_from(value.as_bytes()).ok();
        let host = authority.and_then(|authority| parse(authority.host()).ok());
        if !host.is_some_and(|host| is_loopback(&host) || listed.contains(&host)) {
            return Err(Problem::new(
                Code::ForeignHost,
                format!("this server has no tokens, and does not go by the name {value:?}"),
                "call it localhost, list that name in --allow-host, or set a token",
            ));
        }
    }
    Ok(next.run(request).await)
}

/// A name or an address, without a port.
pub fn parse(text: &str) -> Result<Host, &'static str> {
    Host::parse(text.trim_end_matches('.'))
        .map_err(|_| "give a name or an address, without a scheme or a port")
}

fn is_loopback(host: &Host) -> bool {
    match host {
        // Browsers never ask DNS for these (RFC 6761).
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}
