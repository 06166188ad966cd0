//! Decides what acts on a link's hints: the program's own allocator, or a C source from `c/`.
//!
//! The first link is the user's own, and shows who defines `malloc`, `operator new` and the rest. That
//! decides which calls are safe to hint, and how the source is built. Only the second link gets its
//! object, so an output that is linked plainly never depends on it.

mod jemalloc;

use super::linker::command::Argument;
use super::linker::{Additions, Definition, Definitions, FirstLink, Overload};
use super::target::Target;
use crate::demangle::demangle;
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::formats::some_of;
use crate::profile::{ALLOCATION_FUNCTIONS, AllocationFunction, SUPPLIED_FUNCTIONS};

/// A file of `c/`, as its name and its text.
macro_rules! embedded {
    ($name:literal) => {
        ($name, include_str!(concat!("c/", $name)))
    };
}

const COUNT_FILES: &[(&str, &str)] = &[embedded!("count.c"), embedded!("hinted.h")];
const JEMALLOC_FILES: &[(&str, &str)] = &[
    embedded!("jemalloc.c"),
    embedded!("cold_arena.h"),
    embedded!("hinted.h"),
    embedded!("intercept.h"),
    embedded!("jemalloc_api.h"),
    embedded!("page_map.h"),
    embedded!("thread_cache.h"),
];

const CHOOSE_AN_ALLOCATOR: &str = "link an allocator that has them, such as TCMalloc; or pass --allocator jemalloc \
    and link -ljemalloc, for an arena of cold blocks; or pass --allocator count, to count the hinted bytes";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Allocator {
    /// Cold blocks come from a jemalloc arena of their own. The command must link jemalloc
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
}

/// Where the hinted functions come from.
pub enum Supply {
    Program,
    Source(Source),
    /// The allocator would serve none of the program's memory. The reason completes "linked plainly, because ...".
    Pointless(String),
    Refused(InputError),
}

pub struct Source {
    files: &'static [(&'static str, &'static str)],
    defines: Vec<String>,
    /// For the link, after the object.
    arguments: Vec<Argument>,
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
        let mut symbols: Vec<_> = SUPPLIED_FUNCTIONS
            .iter()
            .map(|function| function.symbol)
            .collect();
        let mut hinting = match allocator {
            None => Self::by_overloads(first, target),
            Some(Allocator::Count) => Self::by_counting(&first.definitions(target, &symbols)),
            Some(Allocator::Jemalloc) => {
                symbols.extend(jemalloc::other_symbols());
                let definitions = first.definitions(target, &symbols);
                jemalloc::hinting(&definitions, first.makes_shared_library())
            }
        };
        let (spared, functions): (Vec<_>, Vec<_>) = (hinting.functions.iter())
            .partition(|function| first.may_spare_registers(target, function));
        hinting.functions = functions;
        hinting.warnings.extend(spared_registers(&spared));
        hinting
    }

    fn by_overloads(first: &FirstLink, target: &Target) -> Self {
        let (functions, missing): (Vec<_>, Vec<_>) = ALLOCATION_FUNCTIONS
            .iter()
            .partition(|function| first.overload(target, function) != Overload::Missing);
        if functions.is_empty() {
            return Self {
                functions: missing,
                supply: Supply::Refused(no_overloads()),
                warnings: Vec::new(),
            };
        }
        Self {
            functions,
            supply: Supply::Program,
            warnings: Vec::from_iter(some_overloads_missing(&missing)),
        }
    }

    /// Each hinted function calls the plain one by name, which must reach what the program's call did.
    fn by_counting(definitions: &Definitions) -> Self {
        let source = Source {
            files: COUNT_FILES,
            defines: Vec::new(),
            arguments: Vec::new(),
        };
        Self::with_source(source, |function| {
            let definition = definitions.get(function.symbol);
            matches!(definition, Some(Definition::Local(_) | Definition::Wrapped))
        })
    }

    fn with_source(source: Source, is_replaced: impl Fn(&AllocationFunction) -> bool) -> Self {
        let (replaced, functions): (Vec<_>, Vec<_>) = SUPPLIED_FUNCTIONS
            .iter()
            .partition(|function| is_replaced(function));
        let names = some_of(replaced.iter().map(|function| demangle(function.symbol)));
        let warning = Warning::new(
            WarningCode::ReplacedAllocator,
            format!(
                "the program replaces or wraps these functions, so their calls get no hint: {names}"
            ),
            "compile the replacements with debug info, so that their own calls of malloc can be hinted",
        );
        Self {
            functions,
            supply: Supply::Source(source),
            warnings: Vec::from_iter((!replaced.is_empty()).then_some(warning)),
        }
    }

    fn without_source(supply: Supply) -> Self {
        Self {
            functions: SUPPLIED_FUNCTIONS.iter().collect(),
            supply,
            warnings: Vec::new(),
        }
    }
}

impl Source {
    /// Compiles it, and returns what the second link needs.
    pub fn build(mut self, first: &FirstLink, cold_hint: u8) -> Result<Vec<Argument>, InputError> {
        self.defines.push("COLDCALL_LINK".into());
        self.defines.push(format!("COLDCALL_COLD_HINT={cold_hint}"));
        let object = first.compile(self.files, &self.defines)?;

        let mut arguments = vec![Argument::input(&object)];
        arguments.append(&mut self.arguments);
        // These are apart from the C library before glibc 2.34.
        arguments.extend(["-lpthread", "-ldl"].map(Argument::for_linker));
        if first.makes_shared_library() {
            // jemalloc and the C library keep pointers to the object's functions.
            arguments.extend(["-z", "nodelete"].map(Argument::for_linker));
        }
        Ok(arguments)
    }
}

fn no_overloads() -> InputError {
    InputError::new(
        Code::NoHintedOverloads,
        "nothing in the link defines the __hot_cold_t overloads of operator new, so no hint could be given",
        CHOOSE_AN_ALLOCATOR,
    )
}

fn spared_registers(functions: &[&AllocationFunction]) -> Option<Warning> {
    let names = some_of(functions.iter().map(|function| demangle(function.symbol)));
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
