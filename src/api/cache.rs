//! Decoded files, by content. The least recently used go first.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dashmap::DashMap;
use tokio::sync::OnceCell;

use super::Result;

pub struct Cache {
    slots: DashMap<String, Arc<Slot>>,
    capacity: u64,
    clock: AtomicU64,
}

#[derive(Default)]
struct Slot {
    /// With its weight in bytes.
    value: OnceCell<(Arc<dyn Any + Send + Sync>, u64)>,
    used_at: AtomicU64,
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        Self {
            slots: DashMap::new(),
            capacity,
            clock: AtomicU64::new(0),
        }
    }

    /// Of many requests that miss at once, one runs `load`, which gives the value and its weight.
    /// A key always stands for one type.
    pub async fn get<T: Any + Send + Sync>(
        &self,
        key: &str,
        load: impl Future<Output = Result<(T, usize)>>,
    ) -> Result<Arc<T>> {
        let slot = self.slots.entry(key.into()).or_default().clone();
        slot.used_at.store(
            self.clock.fetch_add(1, Ordering::Relaxed),
            Ordering::Relaxed,
        );
        let missed = !slot.value.initialized();
        let loaded = slot.value.get_or_try_init(async || {
            load.await
                .map(|(value, weight)| (Arc::new(value) as _, weight as u64))
        });
        let value = loaded
            .await
            .map(|(value, _)| value.clone().downcast().expect("a key stands for one type"));
        if missed {
            // What failed, or would push out everything else and still not fit, is not kept.
            self.slots.remove_if(key, |_, slot| {
                slot.value.get().is_none_or(|value| value.1 > self.capacity)
            });
            self.evict();
        }
        value
    }

    pub fn weight(&self) -> u64 {
        self.slots
            .iter()
            .filter_map(|slot| Some(slot.value.get()?.1))
            .sum()
    }

    fn evict(&self) {
        let loaded = self.slots.iter().filter_map(|slot| {
            Some((
                slot.used_at.load(Ordering::Relaxed),
                slot.value.get()?.1,
                slot.key().clone(),
            ))
        });
        let mut loaded: Vec<_> = loaded.collect();
        loaded.sort_unstable();
        let mut total = 0;
        for (_, weight, key) in loaded.into_iter().rev() {
            total += weight;
            if total > self.capacity {
                self.slots.remove(&key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Problem;
    use super::*;

    /// Which load made the value under `key`.
    async fn fetch(cache: &Cache, loads: &AtomicU64, key: &str, weight: usize) -> u64 {
        let load = async {
            tokio::task::yield_now().await;
            Ok((loads.fetch_add(1, Ordering::Relaxed), weight))
        };
        *cache.get(key, load).await.unwrap()
    }

    #[tokio::test]
    async fn the_least_recently_used_go_first() {
        let (cache, loads) = (Cache::new(100), AtomicU64::new(0));
        let steps = [
            ("a", 40, 0),
            ("b", 40, 1),
            ("a", 40, 0),
            ("c", 40, 2),
            ("huge", 101, 3),
            ("a", 40, 0),
            ("b", 40, 4),
        ];
        for (key, weight, load) in steps {
            assert_eq!(fetch(&cache, &loads, key, weight).await, load, "{key}");
            assert!(cache.weight() <= 100);
        }
    }

    #[tokio::test]
    async fn concurrent_misses_load_once() {
        let (cache, loads) = (Cache::new(100), AtomicU64::new(0));
        let values =
            futures_util::future::join_all((0..8).map(|_| fetch(&cache, &loads, "a", 1))).await;
        assert_eq!((values, loads.into_inner()), (vec![0; 8], 1));
    }

    #[tokio::test]
    async fn a_failure_is_not_kept() {
        let cache = Cache::new(100);
        assert!(
            cache
                .get::<u64>("a", async { Err(Problem::no_job("a")) })
                .await
                .is_err()
        );
        assert!(cache.slots.is_empty());
    }
}
