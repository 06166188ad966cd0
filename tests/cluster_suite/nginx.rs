//! The server behind a real nginx, under a path prefix, with nginx's default of HTTP/1.0.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::support::*;

struct Nginx {
    _running: Background,
    api: Api,
}

impl Nginx {
    fn start(site: &Site, upstream: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|use_| format!("{use_}_temp_path temporary;"))
            .concat();
        let configuration = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
              access_log off; {folders}
              server {{
                listen {address};
                location /tools/coldcall/ {{
                  proxy_pass {upstream}/;
                  proxy_set_header X-Forwarded-Prefix /tools/coldcall;
                }}
              }}
            }}"
        );
        site.write("nginx.conf", configuration.as_bytes());
        let mut command = Command::new("/usr/sbin/nginx");
        command
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(site.path(""));
        let nginx = Self {
            _running: Background::start(&mut command),
            api: Api::new(&format!("http://{address}/tools/coldcall")),
        };
        wait_until("nginx listens", || TcpStream::connect(address).is_ok());
        nginx
    }
}

#[test]
#[ignore = "needs nginx"]
fn links_hold_under_a_prefix() {
    let site = Site::local();
    let server = site.serve("");
    let nginx = Nginx::start(&site, &server.url);
    let follow =
        |from: &reqwest::Url, link: &str| client().get(from.join(link).unwrap()).answer(200);

    let accepted = nginx.api.post("/v1/jobs").body(program(1, 1)).answer(202);
    follow(
        accepted.url(),
        accepted.headers()["location"].to_str().unwrap(),
    );

    let page = nginx.api.get("/docs").answer(200);
    let script = follow(page.url(), "swagger-initializer.js").text().unwrap();
    let description = script
        .split('"')
        .find(|text| text.ends_with("openapi.yaml"))
        .unwrap();
    assert!(
        follow(page.url(), description)
            .text()
            .unwrap()
            .contains("- url: .")
    );
}

#[test]
#[ignore = "needs nginx"]
fn a_cut_download_does_not_look_whole() {
    let site = Site::local();
    let server = site.serve("");
    let id = server.submit("", slow_program());
    server.succeeded(&id);
    let room = Arc::new(AtomicUsize::new(usize::MAX));
    let left = room.clone();
    let relay = Relay::start(&server.url, move |bytes| {
        left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes.len()))
            .is_err()
    });
    let nginx = Nginx::start(&site, &relay.url);
    let whole = nginx.api.result(&id, "program");
    assert!(whole == server.result(&id, "program"));
    room.store(whole.len() / 2, Relaxed);
    nginx
        .api
        .get(&format!("/v1/jobs/{id}/program"))
        .answer(200)
        .bytes()
        .unwrap_err();
}

#[test]
#[ignore = "needs nginx"]
fn submit_names_the_limit_of_the_proxy() {
    let site = Site::local();
    let server = site.serve("");
    let nginx = Nginx::start(&site, &server.url);
    let file = site.write("large.json", &vec![b' '; 50 << 20]);
    let output = coldcall()
        .args(["submit", "--server", &nginx.api.url])
        .arg(file)
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success()
            && message.contains("client_max_body_size")
            && !message.contains("trying again"),
        "{message}"
    );
}
