//! Requests, and what is expected of their answers.

use std::io::Write;
use std::net::TcpStream;
use std::sync::LazyLock;

use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::Value;

use super::{PATIENCE, eventually, fixture};

pub fn client() -> &'static Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        #[allow(deprecated, reason = "the provider that the product uses")]
        rustls::crypto::ring::default_provider()
            .install_default()
            .unwrap();
        Client::builder()
            .no_proxy()
            .no_gzip()
            .timeout(PATIENCE)
            .build()
            .unwrap()
    });
    &CLIENT
}

/// Fixtures, as a multipart body.
pub fn form(names: &[&str]) -> Form {
    names.iter().fold(Form::new(), |form, name| {
        form.part(
            "file",
            Part::bytes(fixture(name)).file_name(name.to_string()),
        )
    })
}

pub struct Api {
    pub url: String,
}

impl Api {
    pub fn new(url: &str) -> Self {
        Self { url: url.into() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    /// Sends any text, and leaves the connection open.
    pub fn connect(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.strip_prefix("http://").unwrap()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Returns the job's id.
    #[track_caller]
    pub fn submit(&self, query: &str, file: Vec<u8>) -> String {
        self.post(&format!("/v1/jobs?{query}"))
            .body(file)
            .accepted()
    }

    #[track_caller]
    pub fn submit_fixtures(&self, query: &str, names: &[&str]) -> String {
        self.post(&format!("/v1/jobs?{query}"))
            .multipart(form(names))
            .accepted()
    }

    #[track_caller]
    pub fn job(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}")).json_of(200)
    }

    #[track_caller]
    pub fn finished(&self, id: &str) -> Value {
        let poll = || self.get(&format!("/v1/jobs/{id}?wait=10")).json_of(200);
        eventually("the job has finished", || {
            Some(poll()).filter(|job| !job["finished_at"].is_null())
        })
    }

    #[track_caller]
    pub fn succeeded(&self, id: &str) -> Value {
        let job = self.finished(id);
        assert_eq!(job["state"], "succeeded", "{job:#}");
        job
    }

    /// Returns the job's error.
    #[track_caller]
    pub fn failed(&self, id: &str) -> Value {
        let job = self.finished(id);
        assert_eq!(job["state"], "failed", "{job:#}");
        job["error"].clone()
    }

    #[track_caller]
    pub fn result(&self, id: &str, route: &str) -> Vec<u8> {
        self.get(&format!("/v1/jobs/{id}/{route}"))
            .answer(200)
            .bytes()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn result_json(&self, id: &str, route: &str) -> Value {
        serde_json::from_slice(&self.result(id, route)).unwrap()
    }

    /// The ids on one page of the list.
    #[track_caller]
    pub fn list(&self, query: &str) -> Vec<String> {
        let page = self.get(&format!("/v1/jobs?{query}")).json_of(200);
        page["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|job| job["id"].as_str().unwrap().into())
            .collect()
    }

    /// One series, named with its labels.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").answer(200).text().unwrap();
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value
            .unwrap_or_else(|| panic!("no {series} in\n{text}"))
            .parse()
            .unwrap()
    }
}

/// Sends a request, and fails the test unless the answer has the status that is expected.
pub trait Checked: Sized {
    fn answer(self, status: u16) -> Response;

    #[track_caller]
    fn json_of(self, status: u16) -> Value {
        self.answer(status).json().unwrap()
    }

    /// Returns the job's id.
    #[track_caller]
    fn accepted(self) -> String {
        self.json_of(202)["id"].as_str().unwrap().into()
    }

    /// Returns the problem's `detail`.
    #[track_caller]
    fn refused(self, status: u16, code: &str) -> String {
        let response = self.answer(status);
        assert_eq!(
            response.headers()["content-type"],
            "application/problem+json"
        );
        let problem: Value = response.json().unwrap();
        assert_eq!(
            (&problem["status"], &problem["code"]),
            (&status.into(), &code.into()),
            "{problem:#}"
        );
        assert_ne!(problem["remedy"].as_str().unwrap(), "");
        problem["detail"].as_str().unwrap().into()
    }
}

impl Checked for RequestBuilder {
    #[track_caller]
    fn answer(self, status: u16) -> Response {
        self.send().unwrap().answer(status)
    }
}

impl Checked for Response {
    #[track_caller]
    fn answer(self, status: u16) -> Response {
        let (url, found) = (self.url().clone(), self.status());
        assert!(
            found == status,
            "{url} answered {found}, not {status}: {}",
            self.text().unwrap()
        );
        self
    }
}
