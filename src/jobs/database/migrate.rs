//! Brings the schema up to date, however many processes start at once.

use sqlx::SqlStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};

use super::{Database, Turn, within};
use crate::jobs::{Error, Result};

/// Each version's description, and its script for SQLite and for PostgreSQL.
const MIGRATIONS: [(&str, &str, &str); 3] = [
    (
        "jobs",
        include_str!("../../../migrations/sqlite/0001_jobs.sql"),
        include_str!("../../../migrations/postgres/0001_jobs.sql"),
    ),
    (
        "sweeps",
        include_str!("../../../migrations/sqlite/0002_sweeps.sql"),
        include_str!("../../../migrations/postgres/0002_sweeps.sql"),
    ),
    (
        "verdicts",
        include_str!("../../../migrations/sqlite/0003_verdicts.sql"),
        include_str!("../../../migrations/postgres/0003_verdicts.sql"),
    ),
];

impl Database {
    pub(super) async fn migrate(&self) -> Result<()> {
        let migration =
            |(version, (description, sqlite, postgres)): (i64, (&'static str, _, _))| {
                let script =
                    SqlStr::from_static(if self.is_postgres() { postgres } else { sqlite });
                Migration::new(
                    version,
                    description.into(),
                    MigrationType::Simple,
                    script,
                    false,
                )
            };
        let mut migrator =
            Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect());
        // Its own lock does nothing on SQLite, and on PostgreSQL a process that is paused would keep it.
        migrator.set_locking(false);
        let mut transaction = self.begin().await?;
        self.take_turn(&mut transaction, Turn::Migration).await?;
        let run = async { Ok(migrator.run(&mut *transaction).await) };
        within(self.patience, run).await?.map_err(explain)?;
        Ok(transaction.commit().await?)
    }
}

fn explain(error: MigrateError) -> Error {
    Error::Setting(match error {
        MigrateError::VersionMissing(version) => format!(
            "the database has schema version {version}, from a later release; upgrade coldcall or restore a backup"
        ),
        error => format!("cannot bring the database's schema up to date: {error}"),
    })
}
