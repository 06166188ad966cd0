//! SQLite and PostgreSQL behind one set of statements.

mod migrate;
mod timed;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, AssertSqlSafe, Connection, Executor};
pub use timed::{Query, Transaction, within};

use super::{Error, Result, StoreSettings, blocking};

const CONNECTIONS: u32 = 8;
/// How long a request waits for a connection before it reports an outage.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);

/// Work that only one transaction at a time may do.
#[derive(Clone, Copy)]
#[repr(i64)]
pub enum Turn {
    Admission = 0x636f_6c64_0001,
    Retention = 0x636f_6c64_0002,
    Migration = 0x636f_6c64_0003,
}

pub struct Database {
    postgres_url: Option<String>,
    pub sqlite_file: Option<PathBuf>,
    /// How long an answer is waited for.
    patience: Duration,
    pub reader: AnyPool,
    /// On SQLite one connection, so that writers queue here and do not poll for the file's lock.
    /// Take the rows of `RETURNING` with `fetch_all`: SQLite commits only after the last.
    pub writer: AnyPool,
}

impl Database {
    pub async fn open(settings: &StoreSettings, data_dir: &Path) -> Result<Self> {
        let url = settings.database_url.as_deref();
        sqlx::any::install_default_drivers();
        let database = match url.map(|url| (url, url.split_once(':'))) {
            None => Self::sqlite(&data_dir.join("coldcall.db")).await?,
            Some((_, Some(("sqlite", path)))) => {
                let path = path.split_once('?').map_or(path, |(path, _)| path);
                Self::sqlite(path.strip_prefix("//").unwrap_or(path).as_ref()).await?
            }
            Some((url, Some(("postgres" | "postgresql", _)))) => {
                Self::postgres(url, settings.database_timeout).await?
            }
            Some(_) => {
                return Err(Error::Setting(
                    "--database-url must start with postgres:// or sqlite://".into(),
                ));
            }
        };
        database.migrate().await?;
        Ok(database)
    }

    async fn sqlite(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let file = url::Url::from_file_path(&path).expect("the path is absolute");
        let url = format!("sqlite://{}?mode=rwc", file.path());
        let pool = |connections| {
            let options = AnyPoolOptions::new()
                .max_connections(connections)
                .test_before_acquire(false);
            options.after_connect(|connection, _| {
                let pragmas = "PRAGMA busy_timeout = 20000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
                Box::pin(async move { connection.execute(pragmas).await.map(drop) })
            })
        };
        let unusable = |error: sqlx::Error| {
            Error::Setting(format!(
                "cannot open the database {}: {error}",
                path.display()
            ))
        };
        // Turning a new file to WAL fails at once, without waiting, if another process is doing the same.
        let folder =
            File::open(path.parent().unwrap_or(&path)).map_err(|error| unusable(error.into()))?;
        let turn = blocking(move || folder.lock().map(|()| folder)).await??;
        let writer = pool(1).connect(&url).await.map_err(unusable)?;
        drop(turn);
        Ok(Self {
            postgres_url: None,
            sqlite_file: Some(path),
            // SQLite has no peer to lose, and ends its own waits.
            patience: Duration::MAX,
            reader: pool(CONNECTIONS).connect_lazy(&url)?,
            writer,
        })
    }

    /// Each side gives up on the other. The client outwaits the server, whose error says more.
    async fn postgres(url: &str, timeout: Duration) -> Result<Self> {
        let limits = session_limits(timeout);
        let options = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .idle_timeout(2 * timeout)
            .acquire_timeout(ACQUIRE_TIMEOUT.min(timeout))
            .after_connect(move |connection, _| {
                let limits = AssertSqlSafe(limits.clone());
                Box::pin(async move { connection.execute(limits).await.map(drop) })
            })
            // The pool's own test of a returned connection has no time limit, so a silent one would keep its place for ever.
            .after_release(move |connection, _| {
                Box::pin(async move { within(timeout, connection.ping()).await.map(|()| true) })
            });
        let pool = options.connect(url).await.map_err(|error| {
            let cause = if let sqlx::Error::PoolTimedOut = error {
                "it does not answer".into()
            } else {
                error.to_string()
            };
            Error::Setting(format!(
                "cannot connect to PostgreSQL: {cause}; check --database-url"
            ))
        })?;
        Ok(Self {
            postgres_url: Some(url.into()),
            sqlite_file: None,
            patience: timeout + timeout / 4,
            reader: pool.clone(),
            writer: pool,
        })
    }

    pub fn postgres_url(&self) -> Option<&str> {
        self.postgres_url.as_deref()
    }

    fn is_postgres(&self) -> bool {
        self.postgres_url.is_some()
    }

    /// `text` is SQL of our own, never a user's, in which `{now}` and `{skip_locked}` stand for what the engines
    /// spell differently.
    pub fn query(&self, text: &str) -> Query {
        let (now, skip_locked) = match self.is_postgres() {
            true => (
                "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)",
                "FOR UPDATE SKIP LOCKED",
            ),
            false => ("CAST(unixepoch('subsec') * 1000 AS INTEGER)", ""),
        };
        let text = text
            .replace("{now}", now)
            .replace("{skip_locked}", skip_locked);
        Query::new(text, self.patience)
    }

    pub async fn begin(&self) -> Result<Transaction> {
        let statement = if self.is_postgres() {
            "BEGIN"
        } else {
            "BEGIN IMMEDIATE"
        };
        Ok(Transaction::begin(&self.writer, statement, self.patience).await?)
    }

    /// Empties SQLite's log into its file, so that later writes need no new space.
    pub async fn checkpoint(&self) -> Result<()> {
        if !self.is_postgres() {
            self.query("PRAGMA wal_checkpoint(TRUNCATE)")
                .fetch_all(&self.writer)
                .await?;
        }
        Ok(())
    }

    /// Holds `turn` until the transaction ends. On SQLite every transaction is alone already.
    pub async fn take_turn(&self, transaction: &mut Transaction, turn: Turn) -> Result<()> {
        if self.is_postgres() {
            self.query("SELECT 1 FROM pg_advisory_xact_lock($1)")
                .bind(turn as i64)
                .execute(&mut **transaction)
                .await?;
        }
        Ok(())
    }

    pub async fn check(&self) -> Result<()> {
        self.query("SELECT 1 FROM jobs LIMIT 1")
            .execute(&self.reader)
            .await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.reader.close().await;
        self.writer.close().await;
    }
}

/// Has PostgreSQL give up on a silent client. That loses its transaction, and so its locks, before those who
/// wait for them give up. Later it loses its connection, of which the server has few.
pub fn session_limits(timeout: Duration) -> String {
    let [statement, transaction, session] = [timeout, timeout / 2, timeout * 3]
        .map(|time| milliseconds(time).clamp(1, i32::MAX.into()));
    // Before version 14 there is no such setting as the last, and keepalives must do.
    format!("SET statement_timeout = {statement}; SET idle_in_transaction_session_timeout = {transaction}; SET tcp_keepalives_idle = 60;
        SELECT set_config(name, '{session}', false) FROM pg_settings WHERE name = 'idle_session_timeout'")
}

pub fn milliseconds(time: Duration) -> i64 {
    time.as_millis() as i64
}
