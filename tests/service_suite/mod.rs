//! Tests that run on SQLite with a folder, and again on PostgreSQL with S3.

mod bounds;
mod chaos;
mod faults;
mod jobs;
mod releases;
mod results;
mod retention;
