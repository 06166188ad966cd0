//! Stands between a client and a test's own server, and spoils the line on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Relay {
    /// The target's, with the relay's address in it.
    pub url: String,
}

/// What was read from one side.
pub struct Packet<'a> {
    pub bytes: &'a [u8],
    pub is_answer: bool,
    /// They are numbered from 0, as they are made.
    pub connection: usize,
}

pub enum Fate {
    Pass,
    HangUp,
    /// From now on the connection carries nothing either way, not even its end.
    Drop,
    /// Sent back in the other side's place, before hanging up.
    Answer(&'static str),
}

type Judge = dyn Fn(Packet) -> Fate + Send + Sync;

impl Relay {
    /// Hangs up in place of passing on any part of an answer for which `breaks` holds.
    pub fn start(target_url: &str, breaks: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Self {
        Self::judging(target_url, move |packet| {
            if packet.is_answer && breaks(packet.bytes) {
                Fate::HangUp
            } else {
                Fate::Pass
            }
        })
    }

    pub fn judging(
        target_url: &str,
        judge: impl Fn(Packet) -> Fate + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = target_url
            .split(['/', '@'])
            .find(|part| part.starts_with("127.0.0.1:"))
            .unwrap()
            .to_owned();
        let url = target_url.replace(&target, &listener.local_addr().unwrap().to_string());
        let judge: Arc<Judge> = Arc::new(judge);
        std::thread::spawn(move || {
            for (connection, client) in listener.incoming().flatten().enumerate() {
                let Ok(server) = TcpStream::connect(&target) else {
                    continue;
                };
                let line = Arc::new(Line {
                    connection,
                    ends: [client, server],
                    is_silent: AtomicBool::new(false),
                });
                for is_answer in [false, true] {
                    let (line, judge) = (line.clone(), judge.clone());
                    std::thread::spawn(move || line.pump(is_answer, &*judge));
                }
            }
        });
        Self { url }
    }
}

struct Line {
    connection: usize,
    /// The client's, and the server's.
    ends: [TcpStream; 2],
    is_silent: AtomicBool,
}

impl Line {
    fn pump(&self, is_answer: bool, judge: &Judge) {
        let mut from = &self.ends[usize::from(is_answer)];
        let mut to = &self.ends[usize::from(!is_answer)];
        to.set_nodelay(true).unwrap();
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if self.is_silent.load(Ordering::Relaxed) {
                continue;
            }
            let bytes = &buffer[..length];
            match judge(Packet {
                bytes,
                is_answer,
                connection: self.connection,
            }) {
                Fate::Pass if to.write_all(bytes).is_ok() => {}
                Fate::Pass | Fate::HangUp => break,
                Fate::Drop => self.is_silent.store(true, Ordering::Relaxed),
                Fate::Answer(text) => {
                    let _ = from.write_all(text.as_bytes());
                    break;
                }
            }
        }
        if !self.is_silent.load(Ordering::Relaxed) {
            let _ = to.shutdown(Shutdown::Both);
        }
    }
}
