//! Which blobs exist, and which jobs and build ids name them.
//!
//! Storing a file touches its row first, and retention spares rows touched within the grace period. Should an upload
//! outlast that, its foreign key fails and the request with it: no job can name a blob that is gone.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::blobs::TRANSFERS_AT_ONCE;
use super::database::Transaction;
use super::{JobId, Result, Service};
use crate::formats::InputFile;

/// A file in the scratch folder.
#[derive(Clone)]
pub struct LocalFile {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    pub hash: blake3::Hash,
}

impl LocalFile {
    pub fn read(name: String, path: PathBuf) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(std::fs::File::open(&path)?)?;
        Ok(Self {
            name,
            path,
            size: hasher.count(),
            hash: hasher.finalize(),
        })
    }

    pub fn input(&self) -> InputFile {
        InputFile {
            name: self.name.clone(),
            path: self.path.clone(),
        }
    }
}

#[derive(Clone)]
pub struct StoredFile {
    pub name: String,
    pub key: String,
    pub size: u64,
    /// BLAKE3, in hex.
    pub hash: String,
}

impl StoredFile {
    fn from_row(row: &AnyRow) -> Result<Self> {
        let size = row.try_get::<i64, _>("size")? as u64;
        Ok(Self {
            name: row.try_get("name")?,
            key: row.try_get("key")?,
            size,
            hash: row.try_get("hash")?,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Role {
    Input,
    /// A stored executable that the job's raw profiles turned out to need.
    Binary,
    /// The results of the job whose profile this one borrows. They outlast that job.
    Profile,
    Result,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Binary => "binary",
            Self::Profile => "profile",
            Self::Result => "result",
        }
    }
}

impl Service {
    /// Puts the files in the blob store, equal ones once. They are collected unless something names them soon.
    pub async fn store(&self, files: &[LocalFile]) -> Result<Vec<StoredFile>> {
        // In order of hash, so that two uploads lock their common rows in the same order.
        let distinct: BTreeMap<_, _> = files
            .iter()
            .map(|file| (file.hash.to_string(), file))
            .collect();
        let mut keys = BTreeMap::new();
        let mut transaction = self.database.begin().await?;
        for (hash, file) in &distinct {
            let touch = "INSERT INTO blobs (key, hash, size, touched_at) VALUES ($1, $2, $3, {now})
                ON CONFLICT (hash) DO UPDATE SET touched_at = excluded.touched_at RETURNING key";
            let fresh_key = format!("{}/{hash}-{:016x}", &hash[..2], fastrand::u64(..));
            let touch = self
                .database
                .query(touch)
                .bind(fresh_key)
                .bind(hash)
                .bind(file.size as i64);
            keys.insert(
                hash,
                touch
                    .fetch_one(&mut *transaction)
                    .await?
                    .try_get::<String, _>(0)?,
            );
        }
        transaction.commit().await?;

        let sources: Vec<_> = distinct
            .iter()
            .map(|(hash, file)| (&*keys[hash], &*file.path))
            .collect();
        self.blobs.put_all(&sources).await?;
        let stored = |file: &LocalFile| {
            let hash = file.hash.to_string();
            StoredFile {
                name: file.name.clone(),
                key: keys[&hash].clone(),
                size: file.size,
                hash,
            }
        };
        Ok(files.iter().map(stored).collect())
    }

    /// Makes the files readable on this machine for as long as `folder` lasts.
    pub async fn fetch(&self, files: &[StoredFile], folder: &Path) -> Result<Vec<InputFile>> {
        let fetch = async |file: &StoredFile| {
            let path = self
                .blobs
                .fetch(&file.key, folder.join(uuid::Uuid::new_v4().to_string()))
                .await?;
            Ok(InputFile {
                name: file.name.clone(),
                path,
            })
        };
        let fetches: Vec<_> = files.iter().map(fetch).collect();
        stream::iter(fetches)
            .buffered(TRANSFERS_AT_ONCE)
            .try_collect()
            .await
    }

    pub(super) async fn attach(
        &self,
        transaction: &mut Transaction,
        job: JobId,
        role: Role,
        files: &[StoredFile],
    ) -> Result<()> {
        for (position, file) in (0_i64..).zip(files) {
            self.database
                .query("INSERT INTO job_files (job, role, position, name, blob) VALUES ($1, $2, $3, $4, $5)")
                .bind(job.to_string())
                .bind(role.name())
                .bind(position)
                .bind(&file.name)
                .bind(&file.key)
                .execute(&mut **transaction)
                .await?;
        }
        Ok(())
    }

    pub async fn files(&self, job: JobId, role: Role) -> Result<Vec<StoredFile>> {
        let select = "SELECT name, key, size, hash FROM job_files JOIN blobs ON key = blob
            WHERE job = $1 AND role = $2 ORDER BY position";
        let select = self
            .database
            .query(select)
            .bind(job.to_string())
            .bind(role.name());
        select
            .fetch_all(&self.database.reader)
            .await?
            .iter()
            .map(StoredFile::from_row)
            .collect()
    }

    /// Replaces any executable that had this build id.
    pub async fn put_binary(&self, build_id: &str, file: &LocalFile) -> Result<()> {
        let stored = self.store(std::slice::from_ref(file)).await?.remove(0);
        let upsert = "INSERT INTO binaries (build_id, name, blob, used_at) VALUES ($1, $2, $3, {now})
            ON CONFLICT (build_id) DO UPDATE SET name = excluded.name, blob = excluded.blob, used_at = excluded.used_at";
        let upsert = self
            .database
            .query(upsert)
            .bind(build_id)
            .bind(stored.name)
            .bind(stored.key);
        upsert.execute(&self.database.writer).await?;
        Ok(())
    }

    /// Finds an executable, and keeps retention away from it, since whoever asks is about to rely on it.
    pub async fn use_binary(&self, build_id: &str) -> Result<Option<StoredFile>> {
        let touch = self
            .database
            .query("UPDATE binaries SET used_at = {now} WHERE build_id = $1")
            .bind(build_id);
        touch.execute(&self.database.writer).await?;
        let select = "SELECT name, key, size, hash FROM binaries JOIN blobs ON key = blob WHERE build_id = $1";
        let row = self
            .database
            .query(select)
            .bind(build_id)
            .fetch_optional(&self.database.reader)
            .await?;
        row.as_ref().map(StoredFile::from_row).transpose()
    }

    pub(super) async fn has_binaries(&self) -> Result<bool> {
        let select = self.database.query("SELECT 1 FROM binaries LIMIT 1");
        Ok(select
            .fetch_optional(&self.database.reader)
            .await?
            .is_some())
    }
}
