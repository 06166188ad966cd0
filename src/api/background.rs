//! Threads of a low priority, for whatever computes. The threads that answer requests then never wait for a core.

use std::io;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

use crate::jobs::{cores, runner};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // On Linux a priority is the calling thread's alone, and the threads that it starts inherit it.
    let lower_priority = || {
        let _ = rustix::process::setpriority_process(None, runner::NICENESS);
    };
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(cores())
        .thread_name("background")
        .on_thread_start(lower_priority);
    builder
        .enable_all()
        .build()
        .expect("a process that has one runtime can start another")
});

pub fn runtime() -> &'static Runtime {
    &RUNTIME
}

pub async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    Ok(RUNTIME.spawn_blocking(work).await?)
}
