//! Fits `c/jemalloc.c` to a link.
//!
//! A cold block is a block of jemalloc's, so a call may be hinted only if its result would have been one
//! too. A program's own `operator new` may add a header that its `operator delete` expects. Then no form of
//! `new` is hinted, and the `malloc` inside it is planned instead, as in any other wrapper.

use std::path::Path;

use super::{Hinting, JEMALLOC_FILES, Source, Supply};
use crate::error::{Code, InputError};
use crate::native::linker::command::Argument;
use crate::native::linker::{Definition, Definitions};
use crate::profile::SUPPLIED_FUNCTIONS;

/// As in `c/intercept.h`.
const DELETES: [&str; 12] = [
    "_ZdlPv",
    "_ZdaPv",
    "_ZdlPvm",
    "_ZdaPvm",
    "_ZdlPvRKSt9nothrow_t",
    "_ZdaPvRKSt9nothrow_t",
    "_ZdlPvSt11align_val_t",
    "_ZdaPvSt11align_val_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
    "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPvSt11align_val_tRKSt9nothrow_t",
];

/// Their `operator new` and `strdup` take their memory from `malloc`.
const RUNTIMES: [&str; 5] = ["libc.", "libstdc++.", "libsupc++.", "libc++.", "libc++abi."];

/// What [`hinting`] needs to know of, besides the functions that can be hinted.
pub fn other_symbols() -> impl Iterator<Item = &'static str> {
    ["mallocx", "free"].into_iter().chain(DELETES)
}

pub fn hinting(definitions: &Definitions, makes_shared_library: bool) -> Hinting {
    let Some(jemalloc) = find_jemalloc(definitions) else {
        return Hinting::without_source(Supply::Refused(no_jemalloc()));
    };
    for symbol in ["malloc", "realloc", "free"] {
        if let Some(other) = definitions
            .get(symbol)
            .filter(|found| found.file() != jemalloc.file())
        {
            return Hinting::without_source(Supply::Pointless(not_jemallocs(symbol, other)));
        }
    }
    let is_replaced = |symbol: &str| {
        let definition = definitions.get(symbol);
        definition
            .is_some_and(|found| found.file() != jemalloc.file() && !is_from(found, &RUNTIMES))
    };
    let news = SUPPLIED_FUNCTIONS
        .iter()
        .filter(|function| function.is_operator_new());
    let operators: Vec<&str> = news
        .map(|function| function.symbol)
        .chain(DELETES)
        .collect();
    let replaces_operators = operators.iter().any(|symbol| is_replaced(symbol));
    let has_operators = operators
        .iter()
        .any(|symbol| definitions.contains_key(symbol));

    let source = source(
        jemalloc,
        makes_shared_library,
        has_operators && !replaces_operators,
    );
    Hinting::with_source(source, |function| {
        is_replaced(function.symbol) || (function.is_operator_new() && replaces_operators)
    })
}

fn source(jemalloc: &Definition, makes_shared_library: bool, with_operators: bool) -> Source {
    let mut source = Source {
        files: JEMALLOC_FILES,
        defines: vec![format!("COLDCALL_OPERATORS={}", u8::from(with_operators))],
        arguments: Vec::new(),
    };
    let mut can_interpose = false;
    if let Definition::Shared(library) = jemalloc {
        // With `--as-needed`, GNU ld may have dropped it before it came to the object.
        source.arguments.push(Argument::input(library));
        can_interpose = !makes_shared_library;
    }
    if !can_interpose {
        source.defines.push("COLDCALL_WRAP".into());
        let deletes = if with_operators { &DELETES[..] } else { &[] };
        for symbol in ["free", "realloc"].iter().chain(deletes) {
            let option = format!("--wrap={symbol}");
            source.arguments.push(Argument::for_linker(option));
        }
    }
    source
}

/// `--gc-sections` may have removed `mallocx`.
fn find_jemalloc(definitions: &Definitions) -> Option<&Definition> {
    let malloc = definitions.get("malloc");
    let by_name = malloc.filter(|malloc| is_from(malloc, &["libjemalloc"]));
    definitions.get("mallocx").or(by_name)
}

fn is_from(definition: &Definition, starts: &[&str]) -> bool {
    let name = definition.file().and_then(Path::file_name);
    let name = name.unwrap_or_default().to_string_lossy();
    starts.iter().any(|start| name.starts_with(start))
}

fn no_jemalloc() -> InputError {
    InputError::new(
        Code::NoHintedOverloads,
        "--allocator jemalloc needs jemalloc in the link, and nothing there defines mallocx",
        "add -ljemalloc to the link command (Debian's package is libjemalloc-dev), built without a symbol prefix",
    )
}

fn not_jemallocs(symbol: &str, definition: &Definition) -> String {
    match definition.file().and_then(Path::file_name) {
        Some(file) => format!(
            "the program's {symbol} comes from {}, not from jemalloc",
            file.display()
        ),
        None => format!(
            "the link wraps {symbol}, so a cold block from jemalloc would bypass the wrapper"
        ),
    }
}
