//! The threads of a command that may be over in a few milliseconds.

use std::thread::{self, JoinHandle};

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

/// Runs `work` on this thread as one of a pool: handing it over and waking up again would be a good part of a short run.
pub fn with_pool<T>(work: impl FnOnce() -> T) -> Result<T, ThreadPoolBuildError> {
    let mut workers = Vec::new();
    let builder = ThreadPoolBuilder::new().use_current_thread();
    let pool = builder
        .spawn_handler(|worker| {
            thread::Builder::new()
                .spawn(|| worker.run())
                .map(|own| workers.push(own))
        })
        .build()?;
    workers.iter().for_each(keep_off_this_core);
    let result = work();
    // The last thread to end frees the memory, and does so quickest on the core that used it.
    drop(pool);
    workers.into_iter().for_each(|worker| _ = worker.join());
    Ok(result)
}

/// Linux may leave a new thread waiting behind the one that started it for longer than a small job takes.
#[cfg(target_os = "linux")]
fn keep_off_this_core(worker: &JoinHandle<()>) {
    use std::os::unix::thread::JoinHandleExt;

    // SAFETY: zeros are an empty set, the sizes are the set's own, the core is within it, and the thread has not
    // been joined. If no core is left, the last call fails and changes nothing.
    unsafe {
        let (mut cores, here): (libc::cpu_set_t, _) = (std::mem::zeroed(), libc::sched_getcpu());
        if (0..libc::CPU_SETSIZE).contains(&here)
            && libc::sched_getaffinity(0, size_of_val(&cores), &mut cores) == 0
        {
            libc::CPU_CLR(here as usize, &mut cores);
            libc::pthread_setaffinity_np(
                worker.as_pthread_t() as libc::pthread_t,
                size_of_val(&cores),
                &cores,
            );
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn keep_off_this_core(_: &JoinHandle<()>) {}
