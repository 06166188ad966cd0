//! The flags that `serve` and `worker` share.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;

use super::memory;
use crate::formats::Limits;

const USUAL_JOB_MEMORY: ByteSize = ByteSize::gib(16);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Stores")]
pub struct StoreSettings {
    /// Holds scratch files, and the database and blobs unless they have URLs
    #[arg(
        long,
        env = "COLDCALL_DATA_DIR",
        value_name = "DIR",
        default_value = "coldcall-data"
    )]
    pub data_dir: PathBuf,
    /// postgres://USER:PASSWORD@HOST/NAME or sqlite://PATH
    #[arg(
        long,
        env = "COLDCALL_DATABASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    pub database_url: Option<String>,
    /// s3://BUCKET/PREFIX, set up by the AWS_* variables, or file:///PATH
    #[arg(long, env = "COLDCALL_BLOB_URL", value_name = "URL")]
    pub blob_url: Option<url::Url>,
    /// Without AWS_ACCESS_KEY_ID, ask the machine, task or pod for its role's credentials
    #[arg(long, env = "COLDCALL_S3_ROLE", value_parser = BoolishValueParser::new())]
    pub s3_role: bool,
    /// How long a failed request to S3 is tried again
    #[arg(long, env = "COLDCALL_S3_RETRY_FOR", value_name = "TIME", default_value = "2m", value_parser = period)]
    pub s3_retry_for: Duration,
    /// How long PostgreSQL may take over a statement; it ends a transaction that is silent for half as long
    #[arg(long, env = "COLDCALL_DATABASE_TIMEOUT", value_name = "TIME", default_value = "20s", value_parser = period)]
    pub database_timeout: Duration,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Workers")]
pub struct WorkerSettings {
    /// Jobs that run at once [default: one for each core]
    #[arg(long, env = "COLDCALL_WORKERS", value_name = "N")]
    workers: Option<u16>,
    /// The longest that a job may run
    #[arg(long, env = "COLDCALL_JOB_TIMEOUT", value_name = "TIME", default_value = "1h", value_parser = period)]
    pub job_timeout: Duration,
    /// The longest that a sweep or an SVG may take
    #[arg(long, env = "COLDCALL_VIEW_TIMEOUT", value_name = "TIME", default_value = "5m", value_parser = period)]
    pub view_timeout: Duration,
    /// The most memory that a job, a sweep or an SVG may allocate [default: 16GiB, or three quarters of a container's limit]
    #[arg(long, env = "COLDCALL_JOB_MEMORY", value_name = "SIZE")]
    job_memory: Option<ByteSize>,
    /// The most that a job's files may hold once unpacked
    #[arg(
        long,
        env = "COLDCALL_MAX_EXPANDED",
        value_name = "SIZE",
        default_value = "64GiB"
    )]
    max_expanded: ByteSize,
    /// The most files in a job, counting the members of archives
    #[arg(long, env = "COLDCALL_MAX_FILES", value_name = "N", default_value_t = Limits::default().files)]
    max_files: u64,
    /// A job is taken again when its worker has been silent for this long
    #[arg(long, env = "COLDCALL_LEASE", value_name = "TIME", default_value = "20s", value_parser = period)]
    pub lease: Duration,
    /// A job fails after losing this many workers
    #[arg(
        long,
        env = "COLDCALL_MAX_ATTEMPTS",
        value_name = "N",
        default_value_t = 3
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub max_attempts: u32,
    /// How long running jobs and requests get to finish after SIGTERM
    #[arg(long, env = "COLDCALL_DRAIN_TIMEOUT", value_name = "TIME", default_value = "25s", value_parser = period)]
    pub drain_timeout: Duration,
}

impl WorkerSettings {
    pub fn count(&self) -> usize {
        self.workers.map_or_else(cores, usize::from)
    }

    pub fn job_memory(&self) -> ByteSize {
        let in_container = memory::for_children().map_or(USUAL_JOB_MEMORY, ByteSize);
        self.job_memory
            .unwrap_or(USUAL_JOB_MEMORY.min(in_container))
    }

    pub fn limits(&self) -> Limits {
        Limits {
            expanded_bytes: self.max_expanded.as_u64(),
            files: self.max_files,
            ..Limits::default()
        }
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Retention")]
pub struct RetentionSettings {
    /// Remove finished jobs and unused executables of this age [default: keep them]
    #[arg(long, env = "COLDCALL_RETAIN_FOR", value_name = "TIME", value_parser = period)]
    pub retain_for: Option<Duration>,
    /// Remove the least needed of them while all files take more than this [default: no limit]
    #[arg(long, env = "COLDCALL_RETAIN_SIZE", value_name = "SIZE")]
    pub retain_size: Option<ByteSize>,
    /// How long a file that no job names is kept, which must exceed the time to store an upload
    #[arg(long, env = "COLDCALL_BLOB_GRACE", value_name = "TIME", default_value = "1h", value_parser = period)]
    pub blob_grace: Duration,
    /// How often retention is enforced
    #[arg(long, env = "COLDCALL_RETENTION_INTERVAL", value_name = "TIME", default_value = "1m", value_parser = period)]
    pub retention_interval: Duration,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A time such as `90s` or `30days`, short enough to add to any clock.
pub fn period(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
    match humantime::parse_duration(text) {
        Ok(time) if (Duration::from_millis(1)..=CENTURY).contains(&time) => Ok(time),
        Ok(_) => Err("give a time from 1ms to 100years".into()),
        Err(error) => Err(error.to_string()),
    }
}
