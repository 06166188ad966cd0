//! Every error as RFC 9457 `application/problem+json`, and the one mapping from errors to statuses.

use std::fmt::Display;
use std::io;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::wire;
use crate::error::{Code, Error, InputError};

use crate::jobs;

pub const CONTENT_TYPE: &str = "application/problem+json";

#[derive(Clone, Debug)]
pub struct Problem(Box<InputError>);

fn status(code: Code) -> StatusCode {
    use Code::*;
    match code {
        UnknownParameter
        | InvalidOption
        | InvalidQuery
        | InvalidLabel
        | InvalidIdempotencyKey
        | InvalidBuildId
        | EmptyUpload
        | MalformedUpload
        | RouteTakesOneFile => StatusCode::BAD_REQUEST,
        Unauthorized => StatusCode::UNAUTHORIZED,
        ReadOnlyToken | ForeignOrigin | ForeignHost => StatusCode::FORBIDDEN,
        JobNotFound | BinaryNotFound | NotFound | WrongJobKind | NoRoute => StatusCode::NOT_FOUND,
        WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
        UploadStalled => StatusCode::REQUEST_TIMEOUT,
        NotReady | JobFailed | JobCancelled | IdempotencyKeyReused => StatusCode::CONFLICT,
        UploadTooLarge | UploadHasTooManyFiles => StatusCode::PAYLOAD_TOO_LARGE,
        QueueFull => StatusCode::TOO_MANY_REQUESTS,
        Internal | Crashed | WorkerLost | WorkerError => StatusCode::INTERNAL_SERVER_ERROR,
        Unavailable | Draining | StorageRefused => StatusCode::SERVICE_UNAVAILABLE,
        StorageFull => StatusCode::INSUFFICIENT_STORAGE,
        // The request was sound, but a reader refused one of its files.
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}

impl Problem {
    pub fn new(code: Code, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        InputError::new(code, cause, remedy).into()
    }

    pub fn no_job(id: impl Display) -> Self {
        let remedy = "list the jobs at /v1/jobs; retention or a DELETE may have removed it";
        Self::new(Code::JobNotFound, format!("there is no job {id}"), remedy)
    }

    /// The cause goes to the log alone, since it may name the server's files.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "request failed");
        let remedy = "look up the X-Request-Id in the server's log";
        Self::new(Code::Internal, "the server failed", remedy)
    }
}

impl From<InputError> for Problem {
    fn from(error: InputError) -> Self {
        Self(Box::new(error))
    }
}

impl From<jobs::Error> for Problem {
    fn from(error: jobs::Error) -> Self {
        let (code, cause, remedy) = match &error {
            jobs::Error::QueueFull(_) | jobs::Error::TooManySweeps(_) => (
                Code::QueueFull,
                error.to_string(),
                "try again later, or add workers",
            ),
            jobs::Error::KeyReused => (
                Code::IdempotencyKeyReused,
                error.to_string(),
                "use a new key for a new job",
            ),
            _ if error.is_disk_full() => {
                let remedy = "delete jobs or free some space, then try again";
                (
                    Code::StorageFull,
                    "the server's disk is full".into(),
                    remedy,
                )
            }
            _ if error.is_refusal() => (
                Code::Unavailable,
                "the blob store refuses the server's requests".into(),
                "check the rights of its credentials, and see its log",
            ),
            _ if error.is_outage() => {
                let store = if let jobs::Error::Database(_) = error {
                    "database"
                } else {
                    "blob store"
                };
                let cause = format!("the {store} is not available");
                (Code::Unavailable, cause, "try again shortly")
            }
            _ => return Self::internal(error),
        };
        if status(code).is_server_error() {
            tracing::error!(cause = %error, "request failed");
        }
        Self::new(code, cause, remedy)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        jobs::Error::Io(error).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(error) => error.into(),
            Error::Io(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = status(self.0.code);
        let title = status.canonical_reason().unwrap_or_default().into();
        let body = wire::Problem {
            title,
            status: status.as_u16(),
            fault: (*self.0).into(),
        };
        let mut response =
            (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], Json(body)).into_response();
        let extra = match status {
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
