//! A database and a blob store that one test has to itself.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Process, coldcall};

pub fn required_variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run this test through .ci/services"))
}

pub struct Site {
    folder: TempDir,
    cluster: Option<Cluster>,
}

struct Cluster {
    /// Of both the database and the prefix in the bucket.
    name: String,
    /// Shared among tests, except by one that stops PostgreSQL.
    turn: File,
}

impl Site {
    /// SQLite and a folder.
    pub fn local() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            cluster: None,
        }
    }

    /// PostgreSQL and S3.
    pub fn cluster() -> Self {
        let turn = File::open(required_variable("COLDCALL_TEST_PG_CTL")).unwrap();
        turn.lock_shared().unwrap();
        let name = format!("test_{:016x}", fastrand::u64(..));
        let url = format!("{}/postgres", required_variable("COLDCALL_TEST_POSTGRES"));
        succeed(Command::new("psql").args([&url, "-c", &format!("CREATE DATABASE {name}")]));
        Self {
            folder: TempDir::new().unwrap(),
            cluster: Some(Cluster { name, turn }),
        }
    }

    pub fn is_cluster(&self) -> bool {
        self.cluster.is_some()
    }

    pub fn postgres_url(&self) -> String {
        let name = &self.cluster.as_ref().unwrap().name;
        format!("{}/{name}", required_variable("COLDCALL_TEST_POSTGRES"))
    }

    /// While no server is running.
    pub fn execute_sql(&self, statements: String) {
        let url = match self.is_cluster() {
            true => self.postgres_url(),
            false => format!("sqlite://{}", self.path("data/coldcall.db").display()),
        };
        sqlx::any::install_default_drivers();
        let execute = async {
            let pool = sqlx::AnyPool::connect(&url).await?;
            sqlx::raw_sql(sqlx::AssertSqlSafe(statements))
                .execute(&pool)
                .await?;
            pool.close().await;
            Ok::<_, sqlx::Error>(())
        };
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(execute)
            .unwrap();
    }

    /// For the test's own files.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// `serve` or `worker` on these stores, listening on a free port.
    pub fn command(&self, subcommand: &str, flags: &str) -> Command {
        let (mut command, data) = (coldcall(), self.path("data"));
        command
            .arg(subcommand)
            .args(flags.split_whitespace())
            .env("COLDCALL_DATA_DIR", &data);
        command.envs([
            ("COLDCALL_LISTEN", "127.0.0.1:0"),
            ("COLDCALL_METRICS_LISTEN", "127.0.0.1:0"),
        ]);
        if let Some(Cluster { name, .. }) = &self.cluster {
            command.env("COLDCALL_DATABASE_URL", self.postgres_url());
            command.env("COLDCALL_BLOB_URL", format!("s3://coldcall/{name}"));
            command
                .env("AWS_ENDPOINT", required_variable("COLDCALL_TEST_S3"))
                .env("AWS_ALLOW_HTTP", "true");
            command.envs([
                ("AWS_ACCESS_KEY_ID", "test"),
                ("AWS_SECRET_ACCESS_KEY", "test"),
            ]);
        } else if subcommand == "worker" {
            command.env(
                "COLDCALL_DATABASE_URL",
                format!("sqlite://{}/coldcall.db", data.display()),
            );
            command.env(
                "COLDCALL_BLOB_URL",
                format!("file://{}/blobs", data.display()),
            );
        }
        command
    }

    #[track_caller]
    pub fn serve(&self, flags: &str) -> Process {
        Process::start(&mut self.command("serve", flags)).unwrap()
    }

    #[track_caller]
    pub fn worker(&self, flags: &str) -> Process {
        Process::start(&mut self.command("worker", flags)).unwrap()
    }

    /// The names of the objects in the blob store, each of which starts with its hash.
    pub fn blobs(&self) -> Vec<String> {
        let Some(Cluster { name, .. }) = &self.cluster else {
            return files_under(&self.path("data/blobs"));
        };
        let url = format!(
            "{}/coldcall?list-type=2&prefix={name}",
            required_variable("COLDCALL_TEST_S3")
        );
        let listing = succeed(Command::new("curl").args([
            "-fsS",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "test:test",
            &url,
        ]));
        let keys = listing
            .split("<Key>")
            .skip(1)
            .map(|rest| rest.split_once('<').unwrap().0);
        keys.map(|key| key.rsplit_once('/').unwrap().1.into())
            .collect()
    }

    /// How many objects in the blob store hold these bytes.
    pub fn copies_of(&self, bytes: &[u8]) -> usize {
        let hash = blake3::hash(bytes).to_string();
        self.blobs()
            .iter()
            .filter(|name| name.starts_with(&hash))
            .count()
    }

    pub fn scratch_files(&self) -> Vec<String> {
        files_under(&self.path("data/scratch"))
    }

    /// Waits until no other test uses PostgreSQL, and keeps them out.
    pub fn reserve_postgres(&self) {
        if let Some(Cluster { turn, .. }) = &self.cluster {
            turn.unlock().unwrap();
            turn.lock().unwrap();
        }
    }

    /// Crashes PostgreSQL, and starts it again after `outage`, whatever happens in that.
    pub fn without_postgres(&self, outage: impl FnOnce()) {
        let pg_ctl = || Command::new(required_variable("COLDCALL_TEST_PG_CTL"));
        succeed(pg_ctl().args(["stop", "--mode=immediate"]));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(outage));
        succeed(pg_ctl().arg("start"));
        outcome.unwrap();
    }

    /// What `coldcall analyze` writes for `flag`, such as `--plan`.
    #[track_caller]
    pub fn analyze(&self, files: &[PathBuf], options: &str, flag: &str) -> Vec<u8> {
        let out = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap();
        succeed(
            coldcall()
                .arg("analyze")
                .args(files)
                .args(options.split_whitespace())
                .arg(flag)
                .arg(out.path()),
        );
        std::fs::read(out.path()).unwrap()
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn files_under(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = |entry: std::fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_file() => vec![entry.file_name().into_string().unwrap()],
        _ => files_under(&entry.path()),
    };
    entries.flat_map(names).collect()
}
