//! Lists the functions that the cold heap must take over, and says why if it cannot.
//!
//! A cold block must never reach code that takes it for the allocator's own. Whatever leaves a way for that costs
//! the allocator its hints.

use super::found::Found;
use super::functions::TAKEN_OVER;
use super::kinds::{GOOD_SIZE_FUNCTIONS, Kind, SIZE_FUNCTIONS, WRAPPERS, is_harmless};
use crate::demangle::demangle;
use crate::native::linker::{Definition, Definitions, FirstLink};

/// A function whose calls go to the runtime first.
pub struct Taken<'a> {
    /// The macro in `runtime/` that defines the stand-in.
    pub shape: &'static str,
    pub symbol: String,
    pub prefix: &'a str,
    pub definition: Definition<'a>,
}

/// The functions of one prefix that the stand-ins call.
pub struct Family<'a> {
    pub prefix: &'a str,
    pub size_of: String,
    /// If the program asks how much a request will get.
    pub good_size: Option<String>,
}

pub struct Takeover<'a> {
    pub allocator: &'a Found<'a>,
    pub families: Vec<Family<'a>>,
    pub taken: Vec<Taken<'a>>,
}

/// The error completes "linked plainly, because ...".
pub fn plan<'a>(
    allocator: &'a Found,
    definitions: &Definitions,
    first: &FirstLink,
) -> Result<Takeover<'a>, String> {
    let prefixes = allocator.prefixes.iter();
    let families = prefixes.map(|prefix| family(allocator, definitions, prefix));
    let families = families.collect::<Result<Vec<_>, _>>()?;
    let taken = functions_to_take(allocator);
    check_objects(allocator, &taken, first)?;
    check_use(allocator, &taken, definitions)?;
    Ok(Takeover {
        allocator,
        families,
        taken,
    })
}

fn family<'a>(
    allocator: &Found,
    definitions: &Definitions,
    prefix: &'a str,
) -> Result<Family<'a>, String> {
    let with_prefix = |name: &str| format!("{prefix}{name}");
    let is_defined = |name: &String| allocator.definition(name).is_some();
    let sizes = SIZE_FUNCTIONS.map(with_prefix);
    let size_of = sizes.iter().find(|name| is_defined(name));
    let size_of = size_of.unwrap_or(&sizes[0]).clone();

    let mut needed = Vec::from(["malloc", "realloc", "free"].map(with_prefix));
    needed.extend((allocator.kind == Kind::Jemalloc).then(|| with_prefix("mallctl")));
    if let Some(name) = needed
        .iter()
        .chain([&size_of])
        .find(|name| !is_defined(name))
    {
        return Err(not_the_allocators(name, definitions.get(name), allocator));
    }
    let good_sizes = (allocator.prefixes.iter())
        .flat_map(|prefix| GOOD_SIZE_FUNCTIONS.map(|name| format!("{prefix}{name}")));
    Ok(Family {
        prefix,
        size_of,
        good_size: good_sizes
            .filter(is_defined)
            .find(|name| allocator.used.contains(name)),
    })
}

fn not_the_allocators(name: &str, definition: Option<Definition>, allocator: &Found) -> String {
    let home = allocator.home.file_name();
    match definition {
        Some(Definition::Wrapped) => wrapped(name),
        Some(other) => format!(
            "the program's {name} comes from {}, and the rest of its allocator from {home}",
            other.file_name()
        ),
        None => format!("the allocator in {home} has no {name}"),
    }
}

pub fn wrapped(name: &str) -> String {
    format!("the link wraps {name}, and a cold block would bypass the wrapper")
}

fn functions_to_take<'a>(allocator: &'a Found) -> Vec<Taken<'a>> {
    let mut taken = Vec::new();
    for prefix in &allocator.prefixes {
        for (shape, names) in TAKEN_OVER {
            for symbol in names.iter().map(|name| format!("{prefix}{name}")) {
                let is_wrapper = allocator.kind == Kind::CLibrary && WRAPPERS.contains(&&*symbol);
                if let Some(definition) = allocator.definition(&symbol).filter(|_| !is_wrapper) {
                    taken.push(Taken {
                        shape,
                        symbol,
                        prefix,
                        definition,
                    });
                }
            }
        }
    }
    taken
}

/// The runtime can get between two objects, and not between two functions of one.
fn check_objects(allocator: &Found, taken: &[Taken], first: &FirstLink) -> Result<(), String> {
    let Some(home) = allocator.parts.first() else {
        return Ok(());
    };
    if first.is_from_lto(&home.name) || home.symbols.functions.contains("main") {
        return Err("the allocator is compiled together with the program, which may have inlined its free; \
                    compile it apart, and without -flto"
            .into());
    }
    for function in taken {
        if let Definition::Linked(object) = function.definition
            && let Some(hazard) = first.hazard_of_copying(object)
        {
            let (name, reason, remedy) =
                (demangle(&function.symbol), hazard.reason(), hazard.remedy());
            return Err(format!("{name} cannot be taken over: {reason}; {remedy}"));
        }
    }
    Ok(())
}

fn check_use(allocator: &Found, taken: &[Taken], definitions: &Definitions) -> Result<(), String> {
    let names = TAKEN_OVER.iter().flat_map(|(_, names)| names.iter());
    for name in names {
        for prefix in &allocator.prefixes {
            let symbol = format!("{prefix}{name}");
            // A wrapper of `operator new` or the like costs only that function its hints.
            let only_allocates = is_harmless(name) && !SIZE_FUNCTIONS.contains(name);
            if !only_allocates && definitions.get(&symbol) == Some(Definition::Wrapped) {
                return Err(wrapped(&demangle(&symbol)));
            }
        }
    }
    // All that it does with a block, it does through the functions that are taken over.
    if allocator.kind == Kind::CLibrary {
        return Ok(());
    }
    let is_understood = |name: &str| {
        let prefixes = allocator.prefixes.iter().map(String::as_str).chain([""]);
        let mut stems = prefixes.filter_map(|prefix| name.strip_prefix(prefix));
        taken.iter().any(|function| function.symbol == name) || stems.any(is_harmless)
    };
    let mut used = allocator.used.iter();
    match used.find(|name| is_public(allocator, name) && !is_understood(name)) {
        None => Ok(()),
        Some(name) => Err(format!(
            "the program uses {} of the allocator in {}, which may be given a block and would not know a cold one",
            demangle(name),
            allocator.home.file_name()
        )),
    }
}

/// Whether a function is for programs to call, and not one of the allocator's inner workings.
fn is_public(allocator: &Found, name: &str) -> bool {
    let Some(definition) = allocator.definition(name) else {
        return false;
    };
    match allocator.kind {
        Kind::CLibrary | Kind::Mimalloc => true,
        Kind::Jemalloc => definition == allocator.home,
        // It also has copies of the standard library's templates, and watches the calls that map memory.
        Kind::Gperftools => {
            let classes = ["MallocExtension", "MallocHook", "HeapLeakChecker"];
            name.starts_with("tc_") || classes.iter().any(|class| name.contains(class))
        }
    }
}
