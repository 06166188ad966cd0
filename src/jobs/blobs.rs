//! The blob store: a folder or a bucket. A key's bytes never change, and appear whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Location;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Error, Result, StoreSettings, blocking};

pub const TRANSFERS_AT_ONCE: usize = 8;
const PART_BYTES: usize = 16 << 20;
const PARTS_AT_ONCE: usize = 2;
const CHECK_RETRY_FOR: Duration = Duration::from_secs(1);

pub struct Blobs {
    store: Arc<dyn ObjectStore>,
    /// The same store, for checks that must not wait out an outage.
    impatient: Arc<dyn ObjectStore>,
    /// Where the store is, if it is a folder. Then files are linked into it and read in place.
    pub(super) root: Option<PathBuf>,
}

impl Blobs {
    pub fn open(settings: &StoreSettings, data_dir: &Path) -> Result<Self> {
        let unknown = || {
            Error::Setting("--blob-url must be s3://BUCKET/PREFIX or file:///ABSOLUTE/PATH".into())
        };
        match &settings.blob_url {
            None => Self::folder(data_dir.join("blobs")),
            Some(url) if url.scheme() == "file" => {
                Self::folder(url.to_file_path().map_err(|()| unknown())?)
            }
            Some(url) if url.scheme() == "s3" => Self::bucket(url, settings),
            Some(_) => Err(unknown()),
        }
    }

    fn folder(root: PathBuf) -> Result<Self> {
        fs::create_dir_all(&root).map_err(|error| {
            Error::Setting(format!(
                "cannot use the blob folder {}: {error}",
                root.display()
            ))
        })?;
        let store = Arc::new(LocalFileSystem::new_with_prefix(&root)?.with_fsync(true));
        Ok(Self {
            impatient: store.clone(),
            store,
            root: Some(root),
        })
    }

    fn bucket(url: &url::Url, settings: &StoreSettings) -> Result<Self> {
        // The default gives a whole request 30 s, which no large download meets.
        let builder = AmazonS3Builder::from_env()
            .with_url(url.as_str())
            // Not every S3 server has it, and blobs are deleted one by one anyway.
            .with_disable_bulk_delete(true)
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "6h")
            .with_config(
                AmazonS3ConfigKey::Client(ClientConfigKey::ReadTimeout),
                "2m",
            );
        if !settings.s3_role
            && builder
                .get_config_value(&AmazonS3ConfigKey::AccessKeyId)
                .is_none()
        {
            let remedy = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass --s3-role";
            return Err(Error::Setting(format!(
                "there are no credentials for {url}; {remedy}"
            )));
        }
        let prefix = Location::from_url_path(url.path()).map_err(object_store::Error::from)?;
        let retrying_for = |retry_timeout| {
            let retry = RetryConfig {
                max_retries: usize::MAX,
                retry_timeout,
                ..RetryConfig::default()
            };
            let bucket = builder.clone().with_retry(retry).build()?;
            Ok::<_, Error>(Arc::new(PrefixStore::new(bucket, prefix.clone())))
        };
        Ok(Self {
            store: retrying_for(settings.s3_retry_for)?,
            impatient: retrying_for(CHECK_RETRY_FOR)?,
            root: None,
        })
    }

    pub async fn check(&self) -> Result<()> {
        match &self.root {
            Some(root) => drop(tokio::fs::read_dir(root).await?),
            // Unlike a look at one key, a listing tells a missing bucket from a missing blob.
            None => drop(
                self.impatient
                    .list_with_delimiter(Some(&"ready".into()))
                    .await?,
            ),
        }
        Ok(())
    }

    /// Stores each file under its key, and returns once all will survive a power cut.
    pub async fn put_all(&self, files: &[(&str, &Path)]) -> Result<()> {
        let puts: Vec<_> = files
            .iter()
            .map(|(key, source)| self.put(key, source))
            .collect();
        stream::iter(puts)
            .buffer_unordered(TRANSFERS_AT_ONCE)
            .try_collect::<()>()
            .await?;
        if let Some(root) = &self.root {
            // Also for names that were there: whoever made them may not have got this far.
            let mut folders: BTreeSet<_> = files.iter().map(|(key, _)| shelf(root, key)).collect();
            folders.insert(root.clone());
            blocking(move || {
                folders
                    .iter()
                    .try_for_each(|folder| File::open(folder)?.sync_all())
            })
            .await??;
        }
        Ok(())
    }

    async fn put(&self, key: &str, source: &Path) -> Result<()> {
        if let Some(root) = self.root.clone() {
            let (source, key) = (source.to_owned(), key.to_owned());
            match blocking(move || link(&source, &root, &key)).await? {
                Ok(()) => return Ok(()),
                Err(error) => tracing::debug!(%error, "copying a blob that cannot be linked"),
            }
        }
        match self.store.head(&key.into()).await {
            Err(object_store::Error::NotFound { .. }) => {}
            found => return Ok(found.map(drop)?),
        }
        let mut writer = BufWriter::with_capacity(self.store.clone(), key.into(), PART_BYTES)
            .with_max_concurrency(PARTS_AT_ONCE);
        if let Err(error) = copy(source, &mut writer).await {
            let _ = writer.abort().await;
            return Err(error);
        }
        writer
            .shutdown()
            .await
            .map_err(|error| error.downcast().map_or_else(Error::Io, Error::Blobs))
    }

    pub async fn stream(
        &self,
        key: &str,
    ) -> Result<BoxStream<'static, object_store::Result<Bytes>>> {
        Ok(self.store.get(&key.into()).await?.into_stream())
    }

    pub async fn read(&self, key: &str) -> Result<Bytes> {
        Ok(self.store.get(&key.into()).await?.bytes().await?)
    }

    /// A path with the blob's bytes: its own, or else `spare`, to which it is downloaded.
    pub async fn fetch(&self, key: &str, spare: PathBuf) -> Result<PathBuf> {
        if let Some(root) = &self.root {
            self.store.head(&key.into()).await?;
            return Ok(root.join(key));
        }
        let mut chunks = self.stream(key).await?;
        let mut file = tokio::fs::File::create(&spare).await?;
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        Ok(spare)
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        match self.store.delete(&key.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }
}

fn shelf(root: &Path, key: &str) -> PathBuf {
    root.join(key).with_file_name("")
}

/// Stores a file without copying it.
fn link(source: &Path, root: &Path, key: &str) -> io::Result<()> {
    if !root.join(key).exists() {
        File::open(source)?.sync_all()?;
        fs::create_dir_all(shelf(root, key))?;
        fs::hard_link(source, root.join(key))?;
    }
    Ok(())
}

async fn copy(source: &Path, writer: &mut BufWriter) -> Result<()> {
    let mut file = tokio::fs::File::open(source).await?;
    loop {
        let mut chunk = Vec::with_capacity(2 << 20);
        if file.read_buf(&mut chunk).await? == 0 {
            return Ok(());
        }
        writer.put(chunk.into()).await?;
    }
}
