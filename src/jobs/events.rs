//! Wake-ups. They only save time: whoever waits for one also polls the database.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use sqlx::postgres::PgListener;
use sqlx::{AssertSqlSafe, Executor};
use tokio::sync::{Notify, watch};

use super::JobId;
use super::database::{session_limits, within};

/// Bounds the delay when a wake-up is lost, or when processes share SQLite, which sends none.
pub const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Events {
    work: Notify,
    sweeps: Notify,
    watchers: Arc<DashMap<JobId, watch::Sender<()>>>,
}

/// Hears of every change to one job's state from the moment that it is made.
pub struct Watch {
    id: JobId,
    changes: watch::Receiver<()>,
    watchers: Arc<DashMap<JobId, watch::Sender<()>>>,
}

impl Events {
    pub fn announce_work(&self) {
        self.work.notify_one();
    }

    pub async fn wait_for_work(&self) {
        let _ = tokio::time::timeout(POLL_INTERVAL, self.work.notified()).await;
    }

    pub fn announce_sweep(&self) {
        self.sweeps.notify_one();
    }

    pub async fn wait_for_sweep(&self) {
        let _ = tokio::time::timeout(POLL_INTERVAL, self.sweeps.notified()).await;
    }

    pub fn announce_change(&self, id: JobId) {
        if let Some(watchers) = self.watchers.get(&id) {
            watchers.send_replace(());
        }
    }

    pub fn watch(&self, id: JobId) -> Watch {
        Watch {
            id,
            changes: self.watchers.entry(id).or_default().subscribe(),
            watchers: self.watchers.clone(),
        }
    }

    /// Passes on what PostgreSQL says of other processes' changes, for ever.
    pub async fn relay(&self, url: &str, patience: Duration) {
        loop {
            let Err(error) = self.listen(url, patience).await;
            tracing::warn!(%error, "not listening to the database");
            tokio::time::sleep(2 * POLL_INTERVAL).await;
        }
    }

    async fn listen(
        &self,
        url: &str,
        patience: Duration,
    ) -> sqlx::Result<std::convert::Infallible> {
        let mut listener = within(patience, PgListener::connect(url)).await?;
        loop {
            // Repeating this shows each side that the other is still there.
            let listen = AssertSqlSafe(format!("{}; LISTEN coldcall", session_limits(patience)));
            within(patience, listener.execute(listen)).await?;
            let next_time = tokio::time::Instant::now() + patience;
            while let Ok(heard) = tokio::time::timeout_at(next_time, listener.try_recv()).await {
                match heard?.map(|notice| notice.payload().parse()) {
                    Some(Ok(id)) => self.announce_change(id),
                    Some(Err(_)) => self.announce_work(),
                    // The connection was lost, and its successor does not listen yet.
                    None => break,
                }
            }
        }
    }
}

impl Watch {
    pub async fn changed_within(&mut self, time: Duration) {
        let _ = tokio::time::timeout(time, self.changes.changed()).await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // The receiver must go first, or two that leave together would each count the other.
        self.changes = watch::channel(()).1;
        self.watchers
            .remove_if(&self.id, |_, watchers| watchers.receiver_count() == 0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_change_reaches_every_watcher_and_the_last_one_tidies_up() {
        let (events, id) = (Events::default(), JobId::now_v7());
        let mut first = events.watch(id);
        let mut second = events.watch(id);
        events.announce_change(JobId::now_v7());
        assert!(first.changes.changed().now_or_never().is_none());
        events.announce_change(id);
        assert!(first.changes.changed().now_or_never().is_some());
        drop(first);
        assert!(matches!(
            second.changes.changed().now_or_never(),
            Some(Ok(()))
        ));
        drop(second);
        assert!(events.watchers.is_empty());
    }
}
