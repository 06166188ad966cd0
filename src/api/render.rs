//! Where each view is worked out, so that none can hold up a cheaper one.

use std::io::Write;
use std::sync::Arc;

use axum::body::Body;

use super::background::compute;
use super::permit::Permit;
use super::{Api, Problem, Result, stream, uninterrupted};
use crate::error::{Code, Error};
use crate::jobs::{JobId, StoredFile, Swept};
use crate::store;
use crate::views::{DiffQuery, GraphFormat, View, Views};

pub async fn view(api: Arc<Api>, job: JobId, results: StoredFile, view: View) -> Result<Body> {
    let lane = match &view {
        View::Sweep(query) => return swept(api.service.sweep(job, query).await?, job),
        View::Graph(GraphFormat::Svg, _) => {
            let _turn = api.lanes.layout.acquire().await;
            return Ok(api
                .service
                .draw(&results, view, &api.workers)
                .await??
                .into());
        }
        View::Graph(_, query) if query.max_nodes.or(query.context).is_none() => &api.lanes.bulk,
        View::Program | View::Profile(_) | View::Flat => &api.lanes.bulk,
        _ => &api.lanes.quick,
    };
    let permit = lane.acquire().await;
    in_server(api, permit, vec![results], move |jobs, out| {
        jobs[0].render(&view, out)
    })
    .await
}

pub async fn diff(
    api: Arc<Api>,
    old: StoredFile,
    new: StoredFile,
    query: DiffQuery,
) -> Result<Body> {
    let permit = api.lanes.bulk.acquire().await;
    in_server(api, permit, vec![old, new], move |jobs, out| {
        jobs[0].diff(&jobs[1], &query, out)
    })
    .await
}

fn swept(swept: Swept, job: JobId) -> Result<Body> {
    match swept {
        Swept::Json(text) => Ok(text.into()),
        Swept::Refused(error) => Err(error.into()),
        Swept::NoJob => Err(Problem::no_job(job)),
        Swept::Draining => Err(Problem::new(
            Code::Draining,
            "the server is shutting down",
            "ask again",
        )),
    }
}

/// A client that leaves while it waits for its permit costs nothing. One that leaves later does not stop the
/// decoding, which others may be waiting for.
async fn in_server(
    api: Arc<Api>,
    permit: Permit,
    results: Vec<StoredFile>,
    render: impl FnOnce(&[Arc<Views>], &mut dyn Write) -> Result<(), Error> + Send + 'static,
) -> Result<Body> {
    uninterrupted(async move {
        let mut jobs = Vec::new();
        for file in &results {
            jobs.push(api.decoded(file).await?);
        }
        stream::body(api.settings.stall_timeout, permit, move |out| {
            render(&jobs, out)
        })
        .await
    })
    .await
}

impl Api {
    /// From the cache, or else by `load`.
    pub(super) async fn cached<T: Send + Sync + 'static>(
        &self,
        key: &str,
        load: impl Future<Output = Result<(T, usize)>>,
    ) -> Result<Arc<T>> {
        let metrics = &self.service.metrics;
        let counted = async {
            metrics.cache_loads.inc();
            load.await
        };
        let value = self.cache.get(key, counted).await;
        metrics.cache_bytes.set(self.cache.weight() as i64);
        value
    }

    async fn decoded(&self, file: &StoredFile) -> Result<Arc<Views>> {
        self.cached(&file.hash, async {
            let bytes = self.service.blobs.read(&file.key).await?;
            let analysis = compute(move || store::decode(&bytes)).await??;
            let views = Views::new(analysis);
            let weight = views.weight();
            Ok((views, weight))
        })
        .await
    }
}
