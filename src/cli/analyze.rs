//! `coldcall analyze`.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> super::Outcome {
    Err("not built yet".into())
}
