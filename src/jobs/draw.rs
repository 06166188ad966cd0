//! Draws a view that plans or lays out, in a process of its own: only that can be held to limits, and stopped.

use std::io;

use super::child::{Child, Work};
use super::runner::{Message, Order};
use super::{Result, Service, StoredFile, WorkerSettings};
use crate::error::InputError;
use crate::views::View;

impl Service {
    /// The view as text. Dropping the future ends the process.
    pub async fn draw(
        &self,
        results: &StoredFile,
        view: View,
        settings: &WorkerSettings,
    ) -> Result<Result<String, InputError>> {
        let folder = self.scratch.folder()?;
        let results = self
            .blobs
            .fetch(&results.key, folder.join("results"))
            .await?;
        let mut child = Child::start(Work::View, settings, &folder)?;
        tracing::info!(pid = child.pid, "view started");
        child.send(&Order::View { results, view }).await?;
        match child.receive().await? {
            Message::Drawn(text) => Ok(Ok(text)),
            Message::Refused(error) => Ok(Err(error)),
            _ => Err(io::Error::other("the process answered as if it ran a job").into()),
        }
    }
}
