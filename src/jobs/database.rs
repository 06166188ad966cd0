//! SQLite and PostgreSQL behind one set of statements.

use std::path::Path;
use std::time::Duration;

use sqlx::any::{AnyArguments, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Any, AnyPool, AssertSqlSafe, SqlStr};

use super::{Error, Result};

/// Each version's description, and its script for SQLite and for PostgreSQL.
const MIGRATIONS: [(&str, &str, &str); 1] = [(
    "jobs",
    include_str!("../../migrations/sqlite/0001_jobs.sql"),
    include_str!("../../migrations/postgres/0001_jobs.sql"),
)];

const CONNECTIONS: u32 = 8;
/// How long a request waits for a connection before it reports an outage.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);

pub type Query = sqlx::query::Query<'static, Any, AnyArguments>;
pub type Transaction = sqlx::Transaction<'static, Any>;

/// Work that only one transaction at a time may do.
#[derive(Clone, Copy)]
#[repr(i64)]
pub enum Turn {
    Admission = 0x636f_6c64_0001,
    Retention = 0x636f_6c64_0002,
}

pub struct Database {
    postgres_url: Option<String>,
    pub reader: AnyPool,
    /// On SQLite one connection, so that writers queue here and do not poll for the file's lock.
    /// Take the rows of `RETURNING` with `fetch_all`: SQLite commits only after the last.
    pub writer: AnyPool,
}

impl Database {
    pub async fn open(url: Option<&str>, data_dir: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let database = match url.map(|url| (url, url.split_once(':'))) {
            None => Self::sqlite(&data_dir.join("coldcall.db")).await?,
            Some((_, Some(("sqlite", path)))) => {
                let path = path.split_once('?').map_or(path, |(path, _)| path);
                Self::sqlite(path.strip_prefix("//").unwrap_or(path).as_ref()).await?
            }
            Some((url, Some(("postgres" | "postgresql", _)))) => Self::postgres(url).await?,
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
        let file =
            url::Url::from_file_path(std::path::absolute(path)?).expect("the path is absolute");
        let url = format!("sqlite://{}?mode=rwc", file.path());
        let pool = |connections| {
            let options = AnyPoolOptions::new()
                .max_connections(connections)
                .test_before_acquire(false);
            options.after_connect(|connection, _| {
                let pragmas = "PRAGMA busy_timeout = 20000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
                Box::pin(async move { sqlx::Executor::execute(connection, pragmas).await.map(drop) })
            })
        };
        let unusable = |error| {
            Error::Setting(format!(
                "cannot open the database {}: {error}",
                path.display()
            ))
        };
        let writer = pool(1).connect(&url).await.map_err(unusable)?;
        Ok(Self {
            postgres_url: None,
            reader: pool(CONNECTIONS).connect_lazy(&url)?,
            writer,
        })
    }

    async fn postgres(url: &str) -> Result<Self> {
        let options = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(ACQUIRE_TIMEOUT);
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
            reader: pool.clone(),
            writer: pool,
        })
    }

    async fn migrate(&self) -> Result<()> {
        let migrations = (1..)
            .zip(MIGRATIONS)
            .map(|(version, (description, sqlite, postgres))| {
                let script =
                    SqlStr::from_static(if self.is_postgres() { postgres } else { sqlite });
                Migration::new(
                    version,
                    description.into(),
                    MigrationType::Simple,
                    script,
                    false,
                )
            });
        Migrator::with_migrations(migrations.collect()).run(&self.writer).await.map_err(|error| match error {
            MigrateError::VersionMissing(version) => Error::Setting(format!(
                "the database has schema version {version}, from a later release; upgrade coldcall or restore a backup"
            )),
            error => Error::Setting(format!("cannot bring the database's schema up to date: {error}")),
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
        sqlx::query(AssertSqlSafe(
            text.replace("{now}", now)
                .replace("{skip_locked}", skip_locked),
        ))
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(self
            .writer
            .begin_with(if self.is_postgres() {
                "BEGIN"
            } else {
                "BEGIN IMMEDIATE"
            })
            .await?)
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

pub fn milliseconds(time: Duration) -> i64 {
    time.as_millis() as i64
}
