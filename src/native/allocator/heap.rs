//! Fits the cold heap to a link.
//!
//! A call may be hinted only if its block would have gone back through functions that the runtime takes over. A
//! program's own `operator new` may add a header that its `operator delete` expects. Then no form of `new` is hinted,
//! and the `malloc` inside it is planned instead, as in any other wrapper.

use std::collections::BTreeSet;

use super::found::Found;
use super::functions::DELETE_OPERATORS;
use super::kinds::{FORKS, Kind, NEVER_TAKEN_OVER, is_c_library, is_runtime_library};
use super::source::{FOR_EXECUTABLE, FOR_LIBRARY, Source, family_name};
use super::takeover::{self, Taken, Takeover};
use super::{Hinting, Supply, replaced_functions};
use crate::error::{Warning, WarningCode};
use crate::native::linker::{Definition, Definitions, FirstLink};
use crate::profile::{AllocationFunction, SUPPLIED_FUNCTIONS};

pub fn hinting(allocators: &[Found], definitions: &Definitions, first: &FirstLink) -> Hinting {
    let mut reasons = Vec::from_iter(unknown_malloc(allocators, definitions));
    let mut takeovers = Vec::new();
    for allocator in allocators {
        match takeover::plan(allocator, definitions, first) {
            Ok(takeover) => takeovers.push(takeover),
            Err(reason) => reasons.push(reason),
        }
    }
    if first.makes_shared_library() {
        // The executable takes over only an allocator that it can see.
        let is_outside =
            |takeover: &Takeover| matches!(takeover.allocator.home, Definition::Shared(_));
        if !takeovers.iter().all(is_outside) {
            reasons.push("the library has an allocator of its own, and only an executable can have the cold heap".into());
        }
        takeovers.retain(is_outside);
    }
    if takeovers.is_empty() {
        return Hinting::without_source(Supply::Pointless(reasons.join(", and ")));
    }

    let (mut functions, replaced) = hintable_functions(&takeovers, definitions);
    let source = if first.makes_shared_library() {
        functions.retain(|function| definitions.dynamic.undefined.contains(function.symbol));
        for_library(&functions)
    } else {
        functions
            .retain(|function| definitions.get(function.symbol).is_some() || is_bundled(function));
        for_executable(&functions, &takeovers, definitions)
    };
    let parts = takeovers
        .iter()
        .flat_map(|takeover| &takeover.allocator.parts);
    let taken = takeovers.iter().flat_map(|takeover| &takeover.taken);
    let objects = taken.filter_map(|function| match function.definition {
        Definition::Linked(object) => Some(object),
        _ => None,
    });
    Hinting {
        functions,
        supply: Supply::Source(Box::new(source)),
        warnings: (reasons.iter().map(|reason| gets_no_hints(reason)))
            .chain(replaced_functions(&replaced))
            .collect(),
        allocator_objects: (parts.map(|part| part.name.as_str()).chain(objects))
            .map(String::from)
            .collect(),
    }
}

fn is_bundled(function: &AllocationFunction) -> bool {
    !SUPPLIED_FUNCTIONS.contains(function)
}

fn unknown_malloc(allocators: &[Found], definitions: &Definitions) -> Option<String> {
    if allocators
        .iter()
        .any(|allocator| allocator.prefixes.contains(""))
    {
        return None;
    }
    Some(match definitions.get("malloc") {
        None => "nothing in the link defines malloc".into(),
        Some(Definition::Wrapped) => takeover::wrapped("malloc"),
        Some(definition) => format!(
            "the program's malloc comes from {}, and the cold heap knows only the C library's, jemalloc, mimalloc and gperftools",
            definition.file_name()
        ),
    })
}

fn gets_no_hints(reason: &str) -> Warning {
    Warning::new(
        WarningCode::ReplacedAllocator,
        format!("one of the program's allocators gets no hints, because {reason}"),
        "nothing needs to change if little of the memory comes from that one",
    )
}

type Functions = Vec<&'static AllocationFunction>;

/// Also returns those that the program has replaced.
fn hintable_functions(takeovers: &[Takeover], definitions: &Definitions) -> (Functions, Functions) {
    let (mut hintable, mut replaced) = (Vec::new(), Vec::new());
    for Takeover { allocator, .. } in takeovers {
        hintable.extend(allocator.bundled_functions());
        if !allocator.prefixes.contains("") {
            continue;
        }
        // A linked-in allocator serves shared libraries only if the executable exports it.
        let serves_libraries = matches!(allocator.home, Definition::Shared(_))
            || (["malloc", "free"].iter())
                .all(|name| definitions.dynamic.functions.contains(*name));
        let is_safe = |symbol: &str| match definitions.get(symbol) {
            _ if allocator.definition(symbol).is_some() => true,
            None => true,
            Some(found @ Definition::Linked(_)) => is_runtime_library(found.file_name()),
            Some(Definition::Shared(library)) => serves_libraries && is_runtime_library(library),
            Some(Definition::Local(_) | Definition::Wrapped) => false,
        };
        let news = SUPPLIED_FUNCTIONS
            .iter()
            .filter(|function| function.is_operator_new());
        let mut operators = news.map(|function| function.symbol).chain(DELETE_OPERATORS);
        let are_operators_safe = operators.all(is_safe);
        for function in &SUPPLIED_FUNCTIONS {
            let is_hintable = match function.symbol {
                _ if function.is_operator_new() => are_operators_safe,
                "strdup" => is_safe("strdup"),
                symbol => allocator.definition(symbol).is_some(),
            };
            if is_hintable {
                hintable.push(function);
            } else if definitions.get(function.symbol).is_some() {
                replaced.push(function);
            }
        }
    }
    (hintable, replaced)
}

fn for_library(functions: &[&AllocationFunction]) -> Source {
    let mut source = Source::new(FOR_LIBRARY, functions);
    for (list, is_operator) in [("WITH_OVERLOADS", true), ("WITHOUT_OVERLOADS", false)] {
        let listed = functions
            .iter()
            .filter(|function| function.is_operator_new() == is_operator);
        source.list(list, listed.map(|function| function.symbol.into()));
    }
    source
}

fn for_executable(
    functions: &[&AllocationFunction],
    takeovers: &[Takeover],
    definitions: &Definitions,
) -> Source {
    let mut source = Source::new(FOR_EXECUTABLE, functions);
    // The sampler finds each frame's rules by this table, which GCC leaves out of a static program.
    source.add_option("--eh-frame-hdr");
    let of_allocators: Vec<&Taken> = takeovers
        .iter()
        .flat_map(|takeover| &takeover.taken)
        .collect();
    let forks = bare_forks(definitions);
    let all_taken = || of_allocators.iter().copied().chain(&forks);
    for function in all_taken() {
        take_over(&mut source, function);
    }
    for takeover in takeovers {
        describe_families(&mut source, takeover);
        source.list(
            "KEEPING_LIBRARIES",
            function_to_keep_library(takeover.allocator),
        );
    }

    let is_shared = |function: &&Taken| matches!(function.definition, Definition::Shared(_));
    let shared = of_allocators.iter().copied().filter(is_shared);
    source.runtime.exports = shared.map(|function| function.symbol.clone()).collect();
    source.list("REDIRECTED", source.runtime.exports.clone());
    if !definitions.libraries.is_empty() {
        source.export(
            all_taken()
                .filter(is_shared)
                .map(|function| function.symbol.clone()),
        );
    }

    let mut relied_on = BTreeSet::from_iter(
        of_allocators
            .iter()
            .map(|function| function.symbol.as_str()),
    );
    relied_on.extend(functions.iter().map(|function| function.symbol));
    if functions.iter().any(|function| function.is_operator_new()) {
        relied_on.extend(DELETE_OPERATORS);
    }
    let with_library = |symbol: &str| match definitions.get(symbol)? {
        Definition::Shared(library) => Some(format!("{symbol}, {}", c_string(library))),
        _ => None,
    };
    source.list(
        "FROM_LIBRARIES",
        relied_on.into_iter().filter_map(with_library),
    );
    source
}

/// The runtime may define all that the program uses of a shared allocator, and `--as-needed` would then drop it.
fn function_to_keep_library(allocator: &Found) -> Option<String> {
    let prefixes = allocator.prefixes.iter().map(String::as_str).chain([""]);
    let mut names =
        prefixes.flat_map(|prefix| NEVER_TAKEN_OVER.map(|name| format!("{prefix}{name}")));
    names.find(|name| matches!(allocator.definition(name), Some(Definition::Shared(_))))
}

fn bare_forks<'a>(definitions: &'a Definitions) -> Vec<Taken<'a>> {
    let taken = |(shape, symbol): (&'static str, &str)| {
        let definition = definitions.get(symbol)?;
        let is_callable = !matches!(definition, Definition::Local(_));
        (is_callable && is_c_library(definition.file_name())).then(|| Taken {
            shape,
            symbol: symbol.into(),
            prefix: "",
            definition,
        })
    };
    FORKS.into_iter().filter_map(taken).collect()
}

fn take_over(source: &mut Source, function: &Taken) {
    let Taken {
        shape,
        symbol,
        definition,
        ..
    } = function;
    let way = match *definition {
        // A program with the C library linked in has no shared libraries, and its command does not name the archive.
        Definition::Linked(_) if is_c_library(definition.file_name()) => {
            source.add_option(format!("--wrap={symbol}"));
            "WRAPPED"
        }
        Definition::Linked(object) => {
            let diverted = source.runtime.diverted.entry(object.into());
            diverted.or_default().push(symbol.clone());
            "WRAPPED"
        }
        _ => "EXPORTED",
    };
    let family = family_name(function.prefix);
    source.list(
        "TAKEN_OVER",
        [format!("{shape}, {symbol}, {family}, {way}")],
    );
}

fn describe_families(source: &mut Source, takeover: &Takeover) {
    for family in &takeover.families {
        let (prefix, size_of) = (family.prefix, &family.size_of);
        let name = family_name(prefix);
        let good_size = family.good_size.as_deref().unwrap_or("unasked");
        let is_asked = family.good_size.is_some();
        let entry =
            format!("{name}, {prefix}malloc, {prefix}free, {size_of}, {good_size}, {is_asked}");
        source.list("FAMILIES", [entry]);

        let is_jemalloc = takeover.allocator.kind == Kind::Jemalloc;
        let entry = format!("{name}, {prefix}mallctl, {prefix}mallctlnametomib");
        source.list("JEMALLOCS", is_jemalloc.then_some(entry));
    }
}

/// Every byte is an escape, so that none can end the string.
fn c_string(text: &str) -> String {
    let escapes: String = text.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"{escapes}\"")
}
