//! Stands between a client and a test's own server, and breaks the line on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

pub struct Relay {
    pub url: String,
}

impl Relay {
    /// Hangs up in place of passing on any part of an answer for which `breaks` holds.
    pub fn start(target_url: &str, breaks: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (target, breaks) = (
            target_url.strip_prefix("http://").unwrap().to_owned(),
            Arc::new(breaks),
        );
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, breaks) = (TcpStream::connect(&target).unwrap(), breaks.clone());
                let (from_client, to_server) =
                    (client.try_clone().unwrap(), server.try_clone().unwrap());
                std::thread::spawn(move || pump(from_client, to_server, |_| false));
                std::thread::spawn(move || pump(server, client, &*breaks));
            }
        });
        Self { url }
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, breaks: impl Fn(&[u8]) -> bool) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if breaks(&buffer[..length]) || to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
