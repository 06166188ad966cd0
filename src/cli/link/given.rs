//! Tells a flag that the user wrote from one that has its default.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

/// The names, with underscores, of the flags on the command line. It adds none itself.
pub struct GivenFlags(Vec<String>);

impl GivenFlags {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|given| given == name)
    }
}

impl FromArgMatches for GivenFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let names = matches.ids().map(ToString::to_string);
        let is_given = |name: &String| matches.value_source(name) == Some(ValueSource::CommandLine);
        Ok(Self(names.filter(is_given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for GivenFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
