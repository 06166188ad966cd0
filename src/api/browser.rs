//! Swagger UI at `/docs`. Its links are relative, so that it works under any path prefix.

use std::io::{self, Cursor};

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use tokio::sync::OnceCell;
use utoipa_swagger_ui_vendored::SWAGGER_UI_VENDORED;
use zip::ZipArchive;

use super::Result;
use super::background::compute;

const FOLDER_IN_ARCHIVE: &str = "swagger-ui-5.32.6/dist";

const SCRIPT: &str = "text/javascript";
/// The page, and the files that it links to.
const FILES: [(&str, &str); 7] = [
    ("index.html", "text/html"),
    ("index.css", "text/css"),
    ("swagger-ui.css", "text/css"),
    ("swagger-ui-bundle.js", SCRIPT),
    ("swagger-ui-standalone-preset.js", SCRIPT),
    ("favicon-16x16.png", "image/png"),
    ("favicon-32x32.png", "image/png"),
];
/// The page's place in [`FILES`].
const PAGE: usize = 0;

/// Without `validatorUrl`, the page has a public validator fetch the description.
const INITIALIZER: &str = r##"window.ui = SwaggerUIBundle({
  "url": "../openapi.yaml",
  "validatorUrl": "none",
  "dom_id": "#swagger-ui",
  "deepLinking": true
});
"##;

pub fn routes() -> Router {
    let mut routes = Router::new()
        .route("/docs", get(async || Redirect::to("docs/")))
        .route("/docs/", get(|| file(PAGE)))
        .route(
            "/docs/swagger-initializer.js",
            get(async || ([(header::CONTENT_TYPE, SCRIPT)], INITIALIZER)),
        );
    for (index, (name, _)) in FILES.iter().enumerate() {
        routes = routes.route(&format!("/docs/{name}"), get(move || file(index)));
    }
    routes
}

async fn file(index: usize) -> Result<Response> {
    static UNPACKED: OnceCell<Vec<Vec<u8>>> = OnceCell::const_new();
    let unpacked = UNPACKED.get_or_try_init(async || compute(unpack).await?);
    let (_, content_type) = FILES[index];
    let bytes = unpacked.await?[index].as_slice();
    Ok(([(header::CONTENT_TYPE, content_type)], bytes).into_response())
}

fn unpack() -> io::Result<Vec<Vec<u8>>> {
    let mut archive = ZipArchive::new(Cursor::new(SWAGGER_UI_VENDORED))?;
    let read = |(name, _): &(&str, &str)| {
        let mut bytes = Vec::new();
        let mut file = archive.by_name(&format!("{FOLDER_IN_ARCHIVE}/{name}"))?;
        io::copy(&mut file, &mut bytes)?;
        Ok(bytes)
    };
    FILES.iter().map(read).collect()
}
