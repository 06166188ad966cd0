//! The dashboard: static files, embedded in the binary. They hold no data, so they need no token.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};

/// Only the dashboard's own files run, they reach only this server, and the browser refuses to parse text as markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types layout";

macro_rules! embed {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("static/", $name))),)*] };
}

const FILES: &[(&str, &str)] = embed![
    "app.js",
    "compare/picker.js",
    "graph/drawing.js",
    "graph/export.js",
    "graph/layout-worker.js",
    "graph/layout.js",
    "graph/panel.js",
    "graph/search.js",
    "graph/selection.js",
    "graph/stages.js",
    "graph/viewport.js",
    "icicle/blocks.js",
    "icicle/panel.js",
    "icon.svg",
    "index.html",
    "label/history.js",
    "label/releases.js",
    "label/story.js",
    "lib/access.js",
    "lib/api.js",
    "lib/dom.js",
    "lib/faults.js",
    "lib/format.js",
    "lib/names.js",
    "lib/place.js",
    "lib/route.js",
    "lib/submit.js",
    "parts/ceiling.js",
    "parts/chart.js",
    "parts/context.js",
    "parts/dialog.js",
    "parts/downloads.js",
    "parts/files.js",
    "parts/job-cell.js",
    "parts/labels.js",
    "parts/lender.js",
    "parts/list.js",
    "parts/options.js",
    "parts/outcomes.js",
    "parts/scope.js",
    "parts/search.js",
    "parts/shell.js",
    "parts/status.js",
    "parts/token.js",
    "parts/upload.js",
    "parts/verdict.js",
    "parts/widgets.js",
    "recording/answer.js",
    "recording/cold-heap.js",
    "recording/split.js",
    "recording/timeline.js",
    "style/base.css",
    "style/charts.css",
    "style/controls.css",
    "style/phone.css",
    "style/tree.css",
    "style/views.css",
    "sweep/budgets.js",
    "sweep/thresholds.js",
    "tree/counters.js",
    "tree/origins.js",
    "tree/outline.js",
    "vendor/dagre.esm.js",
    "vendor/dagre.esm.js.LEGAL.txt",
    "views/allocations.js",
    "views/contexts.js",
    "views/decisions.js",
    "views/diff.js",
    "views/flat.js",
    "views/graph.js",
    "views/icicle.js",
    "views/job.js",
    "views/jobs.js",
    "views/overview.js",
    "views/sweep.js",
    "views/tree.js",
];

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(name, text)| {
        let path = if name == "index.html" {
            "/".into()
        } else {
            format!("/ui/{name}")
        };
        routes.route(&path, file(content_type(name), text))
    })
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}

/// Browsers ask each time whether a file has changed, so they never mix two releases.
fn file(content_type: &'static str, text: &'static str) -> MethodRouter {
    let tag = format!("\"{}\"", &blake3::hash(text.as_bytes()).to_hex()[..32]);
    get(async move |request: HeaderMap| {
        let validity = [
            (header::ETAG, format!("W/{tag}")),
            (header::CACHE_CONTROL, "no-cache".into()),
        ];
        if request
            .get(header::IF_NONE_MATCH)
            .is_some_and(|held| held.to_str().is_ok_and(|held| held.contains(&tag)))
        {
            return (StatusCode::NOT_MODIFIED, validity).into_response();
        }
        let content = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        ];
        (validity, content, text).into_response()
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::FILES;

    #[test]
    fn every_file_but_the_type_declarations_is_embedded() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/ui/static");
        let mut pending = vec![root.clone()];
        let mut found = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if !path.to_string_lossy().ends_with(".d.ts") {
                found.insert(path);
            }
        }
        assert_eq!(
            found,
            FILES.iter().map(|(name, _)| root.join(name)).collect()
        );
    }
}
