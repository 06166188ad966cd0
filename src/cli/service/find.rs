//! `coldcall find`: lets a build see whether there is a newer profile.

use std::process::ExitCode;

use super::Outcome;
use crate::api::parse_label;
use crate::cli::remote::client::{self, Client};
use crate::cli::remote::jobs::{self, Label};

#[derive(clap::Args)]
pub struct Arguments {
    /// As for coldcall link
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    profile_label: Label,
    #[command(flatten)]
    server: client::Settings,
}

pub async fn run(arguments: Arguments) -> Outcome {
    let client = Client::new(arguments.server)?;
    let job = jobs::profile_of(&client, &arguments.profile_label).await?;
    println!("{}", job.id);
    Ok(ExitCode::SUCCESS)
}
