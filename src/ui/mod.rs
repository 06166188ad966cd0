//! The dashboard: static files, embedded in the binary. They hold no data, so they need no token.

use axum::Router;

pub fn routes() -> Router {
    Router::new()
}
