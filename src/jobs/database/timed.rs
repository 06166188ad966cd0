//! Statements and transactions that give up on a database which has gone silent.

use std::io;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::any::{AnyArguments, AnyQueryResult, AnyRow};
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Encode, Executor, Type};

pub async fn within<T>(
    patience: Duration,
    answer: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let silence = |_| io::Error::new(io::ErrorKind::TimedOut, "it does not answer");
    tokio::time::timeout(patience, answer)
        .await
        .map_err(silence)?
}

pub struct Query {
    statement: sqlx::query::Query<'static, Any, AnyArguments>,
    patience: Duration,
}

/// A pool, or the connection of a transaction.
pub trait Target<'c>: Executor<'c, Database = Any> + 'c {}

impl<'c, T: Executor<'c, Database = Any> + 'c> Target<'c> for T {}

type Answer<'c, T> = BoxFuture<'c, sqlx::Result<T>>;

impl Query {
    pub(super) fn new(text: String, patience: Duration) -> Self {
        Self {
            statement: sqlx::query(AssertSqlSafe(text)),
            patience,
        }
    }

    pub fn bind<'v>(self, value: impl Encode<'v, Any> + Type<Any>) -> Self {
        Self {
            statement: self.statement.bind(value),
            ..self
        }
    }

    pub fn execute<'c>(self, target: impl Target<'c>) -> Answer<'c, AnyQueryResult> {
        Box::pin(within(self.patience, target.execute(self.statement)))
    }

    pub fn fetch_all<'c>(self, target: impl Target<'c>) -> Answer<'c, Vec<AnyRow>> {
        Box::pin(within(self.patience, target.fetch_all(self.statement)))
    }

    pub fn fetch_one<'c>(self, target: impl Target<'c>) -> Answer<'c, AnyRow> {
        Box::pin(within(self.patience, target.fetch_one(self.statement)))
    }

    pub fn fetch_optional<'c>(self, target: impl Target<'c>) -> Answer<'c, Option<AnyRow>> {
        Box::pin(within(self.patience, target.fetch_optional(self.statement)))
    }
}

/// Rolled back when dropped.
pub struct Transaction {
    open: sqlx::Transaction<'static, Any>,
    patience: Duration,
}

impl Transaction {
    pub(super) async fn begin(
        pool: &AnyPool,
        statement: &'static str,
        patience: Duration,
    ) -> sqlx::Result<Self> {
        let open = within(patience, pool.begin_with(statement)).await?;
        Ok(Self { open, patience })
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        within(self.patience, self.open.commit()).await
    }
}

impl Deref for Transaction {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.open
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.open
    }
}
