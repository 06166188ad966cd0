//! Bounds the requests that decode or render.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For each request at work, this many may be under way, waiting for their clients to read.
const UNDER_WAY_FOR_EACH: usize = 8;

/// Each kind of work waits only for its own kind.
pub struct Lanes {
    /// Pages of lists, and parts of graphs.
    pub quick: Permits,
    /// Whatever takes time in proportion to a whole job.
    pub bulk: Permits,
    /// Processes that lay out an SVG.
    pub layout: Semaphore,
}

impl Lanes {
    pub fn new(renders: usize) -> Self {
        Self {
            quick: Permits::new(renders),
            bulk: Permits::new(renders),
            layout: Semaphore::new(renders.div_ceil(4)),
        }
    }
}

pub struct Permits {
    under_way: Arc<Semaphore>,
    at_work: Arc<Semaphore>,
}

pub struct Permit {
    _under_way: OwnedSemaphorePermit,
    at_work: Option<OwnedSemaphorePermit>,
}

impl Permits {
    pub fn new(at_work: usize) -> Self {
        let semaphore = |permits| Arc::new(Semaphore::new(permits));
        Self {
            under_way: semaphore(at_work * UNDER_WAY_FOR_EACH),
            at_work: semaphore(at_work),
        }
    }

    pub async fn acquire(&self) -> Permit {
        Permit {
            _under_way: acquire(self.under_way.clone()).await,
            at_work: Some(acquire(self.at_work.clone()).await),
        }
    }
}

impl Permit {
    /// Lets another request work during `wait`, so that a few slow clients cannot hold up the rest.
    pub async fn lend<T>(&mut self, wait: impl Future<Output = T>) -> T {
        let at_work = self
            .at_work
            .take()
            .expect("it is lent only here")
            .semaphore()
            .clone();
        let outcome = wait.await;
        self.at_work = Some(acquire(at_work).await);
        outcome
    }
}

async fn acquire(semaphore: Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore
        .acquire_owned()
        .await
        .expect("nothing closes the semaphore")
}
