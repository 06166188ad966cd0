//! `coldcall link --clone-everything`, which tests the rewriting on any program.

use crate::native::link::everything::{Everything, clone_everything};
use crate::native::link::{Additions, Link, LinkError, Overload, Scratch};

#[derive(clap::Args)]
#[command(next_help_heading = "Testing coldcall on a program, without a profile")]
pub struct TestMode {
    /// Clone every function that seems safe, and send every direct call to the clones
    #[arg(long, group = "profile")]
    pub clone_everything: bool,
    /// Also guard each of them, for this many indirect calls near it
    #[arg(long, value_name = "N", requires = "clone_everything")]
    guard_everything: Option<usize>,
    /// Also hint every allocation in a clone, with this value
    #[arg(long, value_name = "HINT", requires = "clone_everything")]
    hint_everything: Option<u8>,
}

impl TestMode {
    pub fn run(&self, link: &Link) -> Result<(), LinkError> {
        let scratch = Scratch::new()?;
        let mut additions = Additions::default();
        if self.hint_everything.is_none() {
            additions.allocation_functions.clear();
        }
        let mut hinted = additions.allocation_functions.clone();
        let first = link.first(additions, &scratch)?;
        let target = first.read_target()?;
        hinted.retain(|function| first.overload(&target, function) != Overload::Missing);

        let hazards = |address| first.hazards(&target, address);
        let guards_each = self.guard_everything.unwrap_or(0);
        let everything = clone_everything(&target, hazards, guards_each, &hinted);
        let debug_info = first.read_debug_info(&target)?;
        let cold_hint = self.hint_everything.unwrap_or(0);
        first.finish(&target, &debug_info, &everything.edits, cold_hint, &[])?;
        print_summary(&everything, target.functions().len());
        Ok(())
    }
}

fn print_summary(everything: &Everything, functions: usize) {
    let cloned = everything.cloned;
    let guards = everything.edits.guards.len();
    eprintln!("coldcall: cloned {cloned} of {functions} functions, with {guards} guards");
    for (hazard, count) in &everything.left_alone {
        let reason = hazard.reason();
        eprintln!("{count:8} left alone because {reason}; {}", hazard.remedy());
    }
}
