//! Decides what acts on a link's hints: the program's own overloads, or a source from `runtime/`.
//!
//! The first link is the user's own, and shows who defines `malloc`, `operator new` and the rest. That
//! decides which calls are safe to hint, and how the source is built. Only the second link gets its
//! object, so an output that is linked plainly never depends on it.
//!
//! ```text
//! functions  the functions that allocators have
//! kinds      what is known of each allocator
//! found      which of them a link has
//! takeover   which of their functions the runtime must take over, or why it cannot
//! heap       the cold heap, fitted to a link
//! source     compiling it
//! ```

mod found;
mod functions;
mod heap;
mod kinds;
mod source;
mod takeover;

use super::hazard::{Hazard, Hazards};
use super::linker::{Additions, Definition, Definitions, FirstLink};
use super::rewrite::tasks::calls;
use super::target::Target;
use crate::demangle::demangle;
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::formats::some_of;
use crate::hash::Set;
use crate::profile::{ALLOCATION_FUNCTIONS, AllocationFunction, SUPPLIED_FUNCTIONS};
use found::Found;
use kinds::Kind;
pub use kinds::is_runtime_library;
use source::{FOR_COUNTING, Source};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Allocator {
    /// The cold heap, with jemalloc behind it. The link fails without jemalloc
    Jemalloc,
    /// Keep the program's allocator, and print at exit how many bytes had the cold hint
    Count,
}

/// How a target can take hints.
pub struct Hinting {
    /// Those to plan for. Even a link that will be refused has some, since the profile may be of another output.
    pub functions: Vec<&'static AllocationFunction>,
    pub supply: Supply,
    pub warnings: Vec<Warning>,
    /// A clone of a function of these would bypass the runtime.
    allocator_objects: Set<String>,
}

/// Where the hinted functions come from.
pub enum Supply {
    Program,
    Source(Box<Source>),
    /// No hint would be safe. The reason completes "linked plainly, because ...".
    Pointless(String),
    Refused(InputError),
}

impl Hinting {
    pub fn first_link_additions(allocator: Option<Allocator>, gives_hints: bool) -> Additions {
        let mut additions = Additions::default();
        if allocator.is_some() || !gives_hints {
            additions.allocation_functions.clear();
        }
        additions
    }

    pub fn new(allocator: Option<Allocator>, first: &FirstLink, target: &Target) -> Self {
        let definitions = Definitions::new(first, target);
        let found = || found::find(&definitions);
        let mut hinting = match allocator {
            None => Self::by_overloads(&definitions, target)
                .unwrap_or_else(|| heap::hinting(&found(), &definitions, first)),
            Some(Allocator::Count) => Self::by_counting(&found(), &definitions, first),
            Some(Allocator::Jemalloc) => Self::over_jemalloc(&found(), &definitions, first),
        };
        let (spared, functions): (Vec<_>, Vec<_>) = (hinting.functions.iter())
            .partition(|function| first.may_spare_registers(target, function));
        hinting.functions = functions;
        hinting.warnings.extend(spared_registers(&spared));
        hinting
    }

    /// For `--recordable`. The sampler comes with the cold heap, whatever overloads the program has.
    pub fn for_recording(first: &FirstLink, target: &Target) -> Self {
        if first.makes_shared_library() {
            let reason = "a shared library is recorded with the executable that loads it";
            return Self::without_source(Supply::Pointless(reason.into()));
        }
        let definitions = Definitions::new(first, target);
        heap::hinting(&found::find(&definitions), &definitions, first)
    }

    /// What may be done to the function at an address.
    pub fn hazards(&self, first: &FirstLink, target: &Target, address: u64) -> Hazards {
        match first.object_at(address) {
            Some(object) if self.allocator_objects.contains(object) => {
                Hazards::all(Hazard::InAllocator)
            }
            _ => first.hazards(target, address),
        }
    }

    fn by_overloads(definitions: &Definitions, target: &Target) -> Option<Self> {
        let (functions, missing): (Vec<_>, Vec<_>) = ALLOCATION_FUNCTIONS
            .iter()
            .partition(|function| has_safe_overload(function, definitions, target));
        (!functions.is_empty()).then(|| Self {
            functions,
            warnings: Vec::from_iter(some_overloads_missing(&missing)),
            ..Self::without_source(Supply::Program)
        })
    }

    fn over_jemalloc(allocators: &[Found], definitions: &Definitions, first: &FirstLink) -> Self {
        if allocators.iter().any(|found| found.kind == Kind::Jemalloc) {
            return heap::hinting(allocators, definitions, first);
        }
        let malloc = definitions.get("malloc");
        Self::without_source(match (definitions.get("mallocx"), malloc) {
            (Some(_), Some(Definition::Wrapped)) => Supply::Pointless(takeover::wrapped("malloc")),
            (Some(_), Some(malloc)) => Supply::Pointless(format!(
                "the program's malloc comes from {}, not from jemalloc",
                malloc.file_name()
            )),
            _ => Supply::Refused(no_jemalloc()),
        })
    }

    /// Each hinted function calls the plain one by name, which must reach what the program's call did.
    fn by_counting(allocators: &[Found], definitions: &Definitions, first: &FirstLink) -> Self {
        let (replaced, mut functions): (Vec<_>, Vec<_>) =
            SUPPLIED_FUNCTIONS.iter().partition(|function| {
                let definition = definitions.get(function.symbol);
                matches!(definition, Some(Definition::Local(_) | Definition::Wrapped))
            });
        functions.extend(allocators.iter().flat_map(Found::bundled_functions));
        let mut source = Source::new(FOR_COUNTING, &functions);
        if first.makes_shared_library() {
            // The C library keeps pointers to the object's functions.
            source.add_option("-z");
            source.add_option("nodelete");
        }
        Self {
            functions,
            warnings: Vec::from_iter(replaced_functions(&replaced)),
            ..Self::without_source(Supply::Source(Box::new(source)))
        }
    }

    fn without_source(supply: Supply) -> Self {
        Self {
            functions: SUPPLIED_FUNCTIONS.iter().collect(),
            supply,
            warnings: Vec::new(),
            allocator_objects: Set::default(),
        }
    }
}

/// An allocator's overload may allocate by itself, and so bypass an `operator new` that the program has replaced.
fn has_safe_overload(
    function: &AllocationFunction,
    definitions: &Definitions,
    target: &Target,
) -> bool {
    let Some(overload) = definitions.get(function.hinted_symbol) else {
        return false;
    };
    let bodies = target.functions_named(function.hinted_symbol.as_bytes());
    let mut sites = bodies.flat_map(|body| target.sites(body).unwrap_or_default());
    let is_companion = |plain: Definition| {
        plain.file_name() == overload.file_name() || is_runtime_library(plain.file_name())
    };
    definitions.get(function.symbol).is_none_or(is_companion)
        || sites.any(|site| calls(target, &site, function.symbol))
}

fn no_jemalloc() -> InputError {
    InputError::new(
        Code::NoHintedOverloads,
        "--allocator jemalloc needs jemalloc in the link, and nothing there defines mallocx",
        "leave the option out, or add -ljemalloc to the link command (Debian's package is libjemalloc-dev)",
    )
}

fn names_of(functions: &[&AllocationFunction]) -> String {
    some_of(functions.iter().map(|function| demangle(function.symbol)))
}

fn replaced_functions(functions: &[&AllocationFunction]) -> Option<Warning> {
    let names = names_of(functions);
    let message = format!(
        "the program replaces or wraps these functions, so their calls get no hint: {names}"
    );
    let remedy =
        "compile the replacements with debug info, so that their own calls of malloc can be hinted";
    (!functions.is_empty()).then(|| Warning::new(WarningCode::ReplacedAllocator, message, remedy))
}

fn spared_registers(functions: &[&AllocationFunction]) -> Option<Warning> {
    let names = names_of(functions);
    let message = format!(
        "GCC may keep values in registers across the program's own {names}, which a hint would overwrite, so those calls get none"
    );
    let remedy = "let the allocator call a function of another file, as one that asks the kernel for memory does";
    (!functions.is_empty()).then(|| Warning::new(WarningCode::ReplacedAllocator, message, remedy))
}

/// TCMalloc's own functions are not worth a warning: a program without it does not call them.
fn some_overloads_missing(missing: &[&AllocationFunction]) -> Option<Warning> {
    let standard = missing.iter().filter(|function| function.is_operator_new());
    let names = some_of(standard.map(|function| demangle(function.hinted_symbol)));
    let message =
        format!("the link lacks these overloads, so their forms of new get no hint: {names}");
    (!names.is_empty()).then(|| {
        Warning::new(
            WarningCode::MissingOverloads,
            message,
            "define all eight in the allocator",
        )
    })
}
