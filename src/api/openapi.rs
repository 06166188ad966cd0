//! Completes the description that the routes give of themselves, and serves it.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use utoipa::OpenApi as _;
use utoipa::openapi::path::{Operation, Parameter, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Header, OpenApi, Ref, RefOr, Required, Response, Server};

use super::schema::{self, parameter};
use super::{browser, problem, wire};

#[derive(utoipa::OpenApi)]
#[openapi(
    components(schemas(wire::Problem)),
    tags(
        (name = "jobs", description = "Submit files, and follow what becomes of them"),
        (name = "results", description = "What a job that has succeeded serves; docs/results.md has the keys"),
        (name = "releases", description = "Which jobs count for their labels, and which links shipped"),
        (name = "binaries", description = "Executables, stored once for many raw profiles"),
        (name = "operations", description = "Health and metrics, which need no token"),
    ),
)]
struct Outline;

/// What each status means, wherever a route lists it.
const PROBLEMS: [(&str, &str); 12] = [
    ("400", "A parameter, a header or the body is malformed"),
    (
        "401",
        "The server has tokens, and the request has none of them",
    ),
    (
        "403",
        "The token may only read, the request comes from a page of another site, or its Host is not served",
    ),
    (
        "404",
        "There is no such job, executable or item, or the route does not fit the job's kind",
    ),
    ("408", "The upload stalled"),
    (
        "409",
        "The job has not succeeded, or the Idempotency-Key was used for another request",
    ),
    ("413", "The upload is too large, or has too many files"),
    (
        "422",
        "The file cannot be used, or the view cannot be drawn from this job within the limits",
    ),
    ("429", "The queue is full; see Retry-After"),
    ("500", "A fault of the server's"),
    ("503", "A store is not available; see Retry-After"),
    ("507", "The server's disk is full"),
];

pub fn pages(routes: OpenApi) -> Router {
    let yaml = Bytes::from(
        complete(routes)
            .to_yaml()
            .expect("a description is plain data"),
    );
    let description = get(async move || ([(header::CONTENT_TYPE, "application/yaml")], yaml));
    Router::new()
        .route("/openapi.yaml", description)
        .merge(browser::routes())
}

fn complete(routes: OpenApi) -> OpenApi {
    let mut description = Outline::openapi().merge_from(routes);
    // Relative to the description itself, which a proxy may serve under a prefix.
    description.servers = Some(vec![Server::new(".")]);
    let components = description.components.get_or_insert_default();
    components.add_security_scheme(
        "token",
        SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
    );
    for (status, meaning) in PROBLEMS {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = Response::builder()
            .description(meaning)
            .content(problem::CONTENT_TYPE, content);
        components
            .responses
            .insert(format!("Problem{status}"), response.build().into());
    }
    for (path, item) in &mut description.paths.paths {
        let operations = [(&mut item.get, false), (&mut item.head, false)];
        let operations = operations.into_iter().chain(
            [&mut item.post, &mut item.put, &mut item.delete].map(|operation| (operation, true)),
        );
        for (operation, writes) in operations {
            if let Some(operation) = operation {
                complete_operation(operation, path, writes);
            }
        }
    }
    description
}

/// Adds what the layers and extractors do for every route of a sort.
fn complete_operation(operation: &mut Operation, path: &str, writes: bool) {
    let is_result = operation.tags.iter().flatten().any(|tag| tag == "results");
    let (guarded, responses) = (path.starts_with("/v1/"), &mut operation.responses.responses);
    for (status, _) in PROBLEMS {
        let implied = match status {
            "400" | "401" | "500" | "503" => guarded,
            "403" => true,
            "404" => path.contains('{'),
            "409" | "422" => is_result,
            "429" => path.ends_with("/sweep"),
            "507" => is_result,
            _ => false,
        };
        if implied || responses.contains_key(status) {
            responses.insert(
                status.into(),
                Ref::from_response_name(format!("Problem{status}")).into(),
            );
        }
    }
    if is_result && !writes {
        responses.insert(
            "304".into(),
            Response::new("The ETag in If-None-Match still holds").into(),
        );
        if let Some(RefOr::T(success)) = responses.get_mut("200") {
            success
                .headers
                .insert("ETag".into(), Header::default().into());
        }
    }
    if guarded {
        operation.security = Some(vec![
            SecurityRequirement::default(),
            SecurityRequirement::new("token", [""; 0]),
        ]);
    }
    let names = path
        .split('/')
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path: Vec<_> = names.map(|name| path_parameter(name).into()).collect();
    let parameters = [in_path, operation.parameters.take().unwrap_or_default()].concat();
    operation.parameters = Some(parameters).filter(|parameters| !parameters.is_empty());
}

fn path_parameter(name: &str) -> Parameter {
    let (meaning, schema) = match name {
        "build_id" => (
            "The ELF build id, in hex",
            schema::string().pattern(Some("^[0-9a-fA-F]{2,128}$")),
        ),
        _ => ("A job's id", schema::job_id()),
    };
    let mut parameter = parameter(name, meaning, schema);
    parameter.parameter_in = ParameterIn::Path;
    parameter.required = Required::True;
    parameter
}
