//! Every error as RFC 9457 `application/problem+json`, and the one mapping from errors to statuses.

use std::fmt::Display;
use std::io;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::wire;
use crate::error::InputError;
use crate::formats::ReadError;
use crate::{jobs, pipeline};

pub const CONTENT_TYPE: &str = "application/problem+json";

#[derive(Clone, Debug)]
pub struct Problem {
    status: StatusCode,
    error: Box<InputError>,
}

impl Problem {
    pub fn new(
        status: StatusCode,
        code: &str,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            status,
            error: Box::new(InputError::new(code, cause, remedy)),
        }
    }

    pub fn bad_request(code: &str, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, cause, remedy)
    }

    pub fn no_job(id: impl Display) -> Self {
        let remedy = "list the jobs at /v1/jobs; retention or a DELETE may have removed it";
        Self::new(
            StatusCode::NOT_FOUND,
            "job_not_found",
            format!("there is no job {id}"),
            remedy,
        )
    }

    /// The cause goes to the log alone, since it may name the server's files.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "request failed");
        let remedy = "look up the X-Request-Id in the server's log";
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal",
            "the server failed",
            remedy,
        )
    }
}

impl From<InputError> for Problem {
    fn from(error: InputError) -> Self {
        let status = match error.code.as_str() {
            "invalid_option" | "invalid_query" => StatusCode::BAD_REQUEST,
            "not_found" | "wrong_job_kind" => StatusCode::NOT_FOUND,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self {
            status,
            error: Box::new(error),
        }
    }
}

impl From<jobs::Error> for Problem {
    fn from(error: jobs::Error) -> Self {
        let (status, code, cause, remedy) = match &error {
            jobs::Error::QueueFull(_) => (
                StatusCode::TOO_MANY_REQUESTS,
                "queue_full",
                error.to_string(),
                "try again later, or add workers",
            ),
            jobs::Error::KeyReused => (
                StatusCode::CONFLICT,
                "idempotency_key_reused",
                error.to_string(),
                "use a new key for a new job",
            ),
            _ if error.is_disk_full() => {
                let remedy = "delete jobs or free some space, then try again";
                (
                    StatusCode::INSUFFICIENT_STORAGE,
                    "storage_full",
                    "the server's disk is full".into(),
                    remedy,
                )
            }
            _ if error.is_outage() => {
                let store = if let jobs::Error::Database(_) = error {
                    "database"
                } else {
                    "blob store"
                };
                let cause = format!("the {store} is not available");
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "unavailable",
                    cause,
                    "try again shortly",
                )
            }
            _ => return Self::internal(error),
        };
        if status.is_server_error() {
            tracing::error!(cause = %error, "request failed");
        }
        Self::new(status, code, cause, remedy)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        jobs::Error::Io(error).into()
    }
}

impl From<pipeline::Error> for Problem {
    fn from(error: pipeline::Error) -> Self {
        match error {
            pipeline::Error::Input(error) => error.into(),
            pipeline::Error::Io(error) => error.into(),
        }
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Input(error) => error.into(),
            ReadError::Io(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let title = self.status.canonical_reason().unwrap_or_default().into();
        let body = wire::Problem {
            title,
            status: self.status.as_u16(),
            fault: (*self.error).into(),
        };
        let mut response = (
            self.status,
            [(header::CONTENT_TYPE, CONTENT_TYPE)],
            Json(body),
        )
            .into_response();
        let extra = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "5")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
