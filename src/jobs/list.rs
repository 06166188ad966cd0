//! Pages of jobs.

use super::labels::IS_LINK;
use super::{Job, Labels, Result, Service, State};

pub struct Filter {
    pub state: Option<State>,
    pub labels: Labels,
    pub is_link: Option<bool>,
    /// Unless it is empty, only recordings of one of these builds.
    pub recorded_builds: Vec<String>,
    /// A part of the job's id, of a label or of a file's name.
    pub search: Option<String>,
    /// Only jobs with a smaller sequence number.
    pub before: Option<i64>,
    pub limit: u32,
}

/// Conditions in SQL, with the users' texts that they take as parameters from `$3` on.
#[derive(Default)]
struct Conditions {
    all: Vec<String>,
    texts: Vec<String>,
}

impl Conditions {
    fn of(filter: &Filter) -> Self {
        let mut conditions = Self::default();
        conditions.require("sequence < $1".into());
        if let Some(state) = filter.state {
            conditions.require(format!("state = '{}'", state.name()));
        }
        if let Some(is_link) = filter.is_link {
            conditions.require(format!("{IS_LINK} = {is_link}"));
        }
        for (key, value) in &filter.labels {
            let label = conditions.parameter(format!("{key}={value}"));
            conditions.require(format!(
                "id IN (SELECT job FROM job_labels WHERE label = {label})"
            ));
        }
        if !filter.recorded_builds.is_empty() {
            let builds = filter.recorded_builds.iter();
            let builds =
                Vec::from_iter(builds.map(|id| conditions.parameter(id.clone()))).join(", ");
            conditions.require(format!(
                "id IN (SELECT job FROM recorded_builds WHERE build_id IN ({builds})) AND NOT {IS_LINK}"
            ));
        }
        if let Some(text) = &filter.search {
            let literal = text
                .replace('!', "!!")
                .replace('%', "!%")
                .replace('_', "!_");
            let pattern = conditions.parameter(format!("%{literal}%"));
            let has_text =
                |column: &str| format!("lower({column}) LIKE lower({pattern}) ESCAPE '!'");
            conditions.require(format!(
                "({} OR id IN (SELECT job FROM job_labels WHERE {})
                    OR id IN (SELECT job FROM job_files WHERE role = 'input' AND {}))",
                has_text("id"),
                has_text("label"),
                has_text("name")
            ));
        }
        conditions
    }

    fn require(&mut self, condition: String) {
        self.all.push(condition);
    }

    /// Returns its placeholder.
    fn parameter(&mut self, text: String) -> String {
        self.texts.push(text);
        format!("${}", 2 + self.texts.len())
    }
}

impl Service {
    /// Newest first.
    pub async fn list(&self, filter: &Filter) -> Result<Vec<Job>> {
        let conditions = Conditions::of(filter);
        let select = format!(
            "SELECT {} FROM jobs WHERE {} ORDER BY sequence DESC LIMIT $2",
            Job::COLUMNS,
            conditions.all.join(" AND ")
        );
        let mut select = self
            .database
            .query(&select)
            .bind(filter.before.unwrap_or(i64::MAX))
            .bind(i64::from(filter.limit));
        for text in conditions.texts {
            select = select.bind(text);
        }
        let rows = select.fetch_all(&self.database.reader).await?;
        rows.iter().map(Job::from_row).collect()
    }
}
