//! Holds the final output against the user's own plain link: a net under every fault of ours.
//!
//! The read-back sees only the calls that the plan changes. Whatever else makes another program, such as
//! an object that was left out or a script that no longer finds a file, shows in one of these:
//!
//! ```text
//! sections      the same sections, of the same sizes, apart from what was added
//! loading       the same libraries, exported and needed symbols, and protections
//! initializers  the same constructors and destructors, in the same order
//! markers       the same symbols between each start and stop marker
//! ```
//!
//! The maps of the first and the second link tell which input sections were added. Those are the only
//! differences that the plan explains.

mod initializers;
mod loading;
mod markers;
mod output;
mod sections;

pub use loading::dynamic_strings;
pub use output::Output;

use super::command::file_name;
use super::inputs::is_member;
use super::map::{InputSection, LinkMap};
use crate::error::{Code, InputError};
use crate::hash::Set;
use crate::native::rewrite::tasks::is_added_section;

pub struct Comparison<'a> {
    pub plain: Output<'a>,
    /// The first link's, which the plan was made for.
    pub target: Output<'a>,
    pub output: Output<'a>,
    pub intent: Intent<'a>,
}

/// What we meant to change, besides cloning.
pub struct Intent<'a> {
    /// Our own objects, as the command names them.
    pub objects: Vec<&'a str>,
    /// Those of an allocator, of which `--gc-sections` may now keep more.
    pub allocator_objects: Vec<&'a str>,
    /// Hinted functions were added, with whatever they need from libraries.
    pub adds_functions: bool,
    /// The target has overloads that only the hints need, which a plain link leaves out.
    pub extends_target: bool,
    /// Calls of these go elsewhere now.
    pub diverted: Set<&'a [u8]>,
    /// The linker folds identical code, which it did not do in the target.
    pub folds_code: bool,
    /// LTO's objects were linked again, so padding may lie elsewhere.
    pub relinks: bool,
}

/// Completes "the output would differ from a plain link: ...".
type Difference = String;

impl Comparison<'_> {
    pub fn check(&self) -> Result<(), InputError> {
        let outcome = (initializers::compare(self))
            .and_then(|()| markers::compare(self))
            .and_then(|()| sections::compare(self))
            .and_then(|()| loading::compare(self));
        outcome.map_err(|difference| {
            InputError::new(
                Code::RewriteFailed,
                format!("the output would differ from a plain link: {difference}"),
                "report this as a bug in coldcall, and pass --on-error plain until it is fixed",
            )
        })
    }

    /// Whether the plan explains that the output has this, if the plain link does not.
    fn may_be_added(&self, section: &InputSection) -> bool {
        // That has `__dso_handle`, which names the module in a call of `pthread_atfork`.
        let is_start_file = file_name(section.file).starts_with("crtbegin");
        self.is_ours(section)
            || self.intent.allocator_objects.contains(&section.file)
            || self.intent.adds_functions && (is_member(section.file) || is_start_file)
    }

    fn is_ours(&self, section: &InputSection) -> bool {
        is_added_section(section.name) || self.intent.objects.contains(&section.file)
    }

    fn is_ours_at(&self, section: &str, address: u64) -> bool {
        let input = input_section_at(&self.output.map, section, address);
        input.is_some_and(|input| self.is_ours(input))
    }

    fn may_be_added_at(&self, section: &str, address: u64) -> bool {
        let input = input_section_at(&self.output.map, section, address);
        input.is_some_and(|input| self.may_be_added(input))
    }
}

/// The sections of thread-local data overlap others, so an address alone would not do.
fn input_section_at<'m, 'a>(
    map: &'m LinkMap<'a>,
    output: &str,
    address: u64,
) -> Option<&'m InputSection<'a>> {
    let after = map
        .sections
        .partition_point(|section| section.address <= address);
    let mut earlier = map.sections[..after].iter().rev();
    let nearest = earlier.find(|section| section.output == output)?;
    (address - nearest.address < nearest.size).then_some(nearest)
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
