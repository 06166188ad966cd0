//! Swagger UI at `/docs`. Its links are relative, so that it works under any path prefix.

use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use utoipa_swagger_ui::Config;

use super::{Problem, Result};

pub fn routes() -> Router {
    Router::new()
        .route("/docs", get(async || Redirect::to("docs/")))
        .route("/docs/", get(async || file("index.html")))
        .route(
            "/docs/{*name}",
            get(async |Path(name): Path<String>| file(&name)),
        )
}

fn file(name: &str) -> Result<Response> {
    // By default the page has a public validator fetch the description.
    let config = Config::from("../openapi.yaml")
        .use_base_layout()
        .validator_url("none");
    let found = utoipa_swagger_ui::serve(name, Arc::new(config));
    Ok(match found.map_err(Problem::internal)? {
        Some(file) => ([(header::CONTENT_TYPE, file.content_type)], file.bytes).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    })
}
