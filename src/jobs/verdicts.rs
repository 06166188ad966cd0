//! Whether a job counts for its labels.
//!
//! A client judges its own gates, so it submits its job as pending and gives the verdict afterwards. If it
//! dies in between, the job never counts.
//!
//! ```text
//! submitted without a gate ─────────► passed
//! with a gate, or by a link ► pending ► passed, or failed ─┐
//! a rerun ──────────────────► trial ───────────────────────┴► accepted, by a person
//! ```

use serde::{Deserialize, Serialize};

use super::database::Query;
use super::{JobId, Result, Service};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pending,
    Passed,
    Failed,
    Trial,
    Accepted,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Trial => "trial",
            Self::Accepted => "accepted",
        }
    }
}

/// Each is for a job that has succeeded, and is safe to repeat.
impl Service {
    /// The job has passed if there are no `shortfalls`.
    pub async fn judge(&self, id: JobId, shortfalls: &[String]) -> Result<()> {
        let verdict = match shortfalls {
            [] => Verdict::Passed,
            _ => Verdict::Failed,
        };
        let changes = format!("{}, shortfalls = $3", set_by_client("$2"));
        let shortfalls = serde_json::to_string(shortfalls)?;
        let update = || {
            let update = self.update_job(id, &changes);
            update.bind(verdict.name()).bind(&shortfalls)
        };
        self.write(update).await
    }

    /// A link's output has the job's plan in it, so it has met its gates too.
    pub async fn ship(&self, id: JobId, build_id: Option<&str>) -> Result<()> {
        let changes = format!(
            "{}, shipped_at = coalesce(shipped_at, {{now}}), shipped_build_id = $2",
            set_by_client("'passed'")
        );
        let build_id = || build_id.map(str::to_owned);
        self.write(|| self.update_job(id, &changes).bind(build_id()))
            .await
    }

    /// From now on the job counts as the newest of its labels, whatever its gates said.
    pub async fn accept(&self, id: JobId) -> Result<()> {
        let changes = "verdict = 'accepted', accepted_at = {now}";
        self.write(|| self.update_job(id, changes)).await?;
        tracing::info!(job = %id, "job accepted");
        Ok(())
    }

    /// The parameters of `changes` start at `$2`.
    fn update_job(&self, id: JobId, changes: &str) -> Query {
        let update = format!("UPDATE jobs SET {changes} WHERE id = $1");
        self.database.query(&update).bind(id.to_string())
    }
}

/// A client's gates neither overrule a person, nor make a trial count.
fn set_by_client(verdict: &str) -> String {
    format!("verdict = CASE WHEN verdict IN ('trial', 'accepted') THEN verdict ELSE {verdict} END")
}
