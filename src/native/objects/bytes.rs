//! A file's bytes, or a part of them, which several readers can hold at once.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

#[derive(Clone)]
pub struct Bytes {
    whole: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(whole: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self {
            range: 0..whole.as_ref().len(),
            whole: Arc::new(whole),
        }
    }

    pub fn map(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        // SAFETY: the map is only read, and a build does not rewrite the files that it is linking.
        Ok(Self::new(unsafe { Mmap::map(&file) }?))
    }

    pub fn part(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(size.try_into().ok()?)?;
        (end <= self.range.end).then(|| Self {
            whole: Arc::clone(&self.whole),
            range: start..end,
        })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.whole).as_ref()[self.range.clone()]
    }
}
