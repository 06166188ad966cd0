//! Who may call the API: tokens, and pages of other sites.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderName, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use axum::{Json, Router};
use tower_http::cors::CorsLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{NoParameters, Query};
use super::{Api, Problem, Result, Settings, Shared, apply, jobs, wire};
use crate::error::Code;

pub fn routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(access))
}

/// What the caller's token allows
#[utoipa::path(
    get, path = "/v1/access", operation_id = "get_access", tag = "jobs",
    responses((status = 200, description = "It may at least read", body = wire::Access)),
)]
async fn access(
    State(api): Shared,
    _: Query<NoParameters>,
    headers: HeaderMap,
) -> Json<wire::Access> {
    let may_write =
        !api.settings.has_tokens() || check_token(&api.settings, &headers, true).is_ok();
    Json(wire::Access { may_write })
}

pub async fn guard(
    State(api): Shared,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response> {
    let writes = !request.method().is_safe() && route.as_str() != apply::ROUTE;
    if api.settings.has_tokens() {
        check_token(&api.settings, request.headers(), writes)?;
    } else if writes {
        check_site(&api.settings, request.headers())?;
    }
    Ok(next.run(request).await)
}

fn check_token(settings: &Settings, headers: &HeaderMap, writes: bool) -> Result<()> {
    let credentials = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token);
    // Hashes have one length, and `blake3::Hash` compares in constant time.
    let given = blake3::hash(token.trim().as_bytes());
    let among = |tokens: &[String]| {
        tokens.iter().fold(false, |found, it| {
            found | (blake3::hash(it.as_bytes()) == given)
        })
    };
    match (among(&settings.write_token), among(&settings.read_token)) {
        (false, false) => {
            let cause = if token.is_empty() {
                "this server needs a token"
            } else {
                "this token is not known"
            };
            Err(Problem::new(
                Code::Unauthorized,
                cause,
                "send `Authorization: Bearer TOKEN`",
            ))
        }
        (false, true) if writes => Err(Problem::new(
            Code::ReadOnlyToken,
            "this token may only read",
            "use a write token",
        )),
        _ => Ok(()),
    }
}

/// Browsers let any page post a form to a server on loopback; CORS only hides the answer.
fn check_site(settings: &Settings, headers: &HeaderMap) -> Result<()> {
    let foreign = headers
        .get("sec-fetch-site")
        .is_some_and(|site| site == "cross-site" || site == "same-site");
    if foreign
        && !headers
            .get(header::ORIGIN)
            .is_some_and(|origin| settings.cors_origin.contains(origin))
    {
        let cause = "the request comes from a page of another site";
        return Err(Problem::new(
            Code::ForeignOrigin,
            cause,
            "name that site in --cors-origin",
        ));
    }
    Ok(())
}

pub fn with_cors(routes: Router, settings: &Settings) -> Router {
    if settings.cors_origin.is_empty() {
        return routes;
    }
    let request_id = HeaderName::from_static("x-request-id");
    let sent = [
        header::AUTHORIZATION,
        header::CONTENT_TYPE,
        header::IF_NONE_MATCH,
        jobs::IDEMPOTENCY_KEY,
    ];
    routes.layer(
        CorsLayer::new()
            .allow_origin(settings.cors_origin.clone())
            .allow_methods([
                Method::GET,
                Method::HEAD,
                Method::POST,
                Method::PUT,
                Method::DELETE,
            ])
            .allow_headers([&sent[..], std::slice::from_ref(&request_id)].concat())
            .expose_headers([
                header::LOCATION,
                header::ETAG,
                header::RETRY_AFTER,
                request_id,
            ])
            .max_age(Duration::from_hours(1)),
    )
}
