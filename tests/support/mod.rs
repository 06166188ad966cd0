//! Starts real `coldcall` processes on stores of their own, and calls them over HTTP.
#![allow(
    dead_code,
    unused_imports,
    reason = "each test program uses a part of this"
)]

mod background;
mod http;
mod inputs;
mod process;
mod relay;
mod site;

use std::time::{Duration, Instant};

pub use background::Background;
pub use http::{Api, Checked, client, form};
pub use inputs::{BUILD_ID, TARGET, fixture, fixture_path, program, slow_program};
pub use process::{Process, coldcall, is_alive, signal};
pub use relay::{Fate, Packet, Relay};
pub use site::{Site, required_variable};

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` has an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = probe() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
