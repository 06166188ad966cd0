//! What the commands use to call a server.

pub mod client;
pub mod jobs;
pub mod upload;

use crate::error::Fault;

pub fn block_on<T>(command: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    // It fails only if an earlier call has installed the same.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds far sooner than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    // A view that is still being drawn must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
