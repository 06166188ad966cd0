//! Finds the profile's name for a function that GCC's debug info names otherwise.
//!
//! A profile knows `static void *make()` as `_ZL4makev`, and GCC's frames say only `make`. Two things tell:
//!
//! ```text
//! out of line   the code of `make` has the symbol _ZL4makev, or _ZL4makev.constprop.0
//! inlined       the profile's _ZL4makev starts at store.cpp:12, and so does `make`
//! ```
//!
//! The second way also serves where the compilers mangle a template's constraints differently.
//! The instances of a template start at one line, so the second way takes them for one function. A context
//! may then fit more calls than it really runs through, and is planned for all of them.

use super::by_line::MOST_SHIFT;
use crate::demangle::short_name;
use crate::formats::symbols::Unmangled;
use crate::hash::{self, Guid, Map, Set};
use crate::native::matching::disassembly::Code;
use crate::native::matching::names::{Aliases, is_thunk};
use crate::profile::{Profile, Symbol};

/// Returns the first line of each function for which GCC gives none.
pub fn unite(code: &Code, profile: &Profile, aliases: &mut Aliases) -> Map<Guid, u32> {
    if code.compiled_by_gcc.is_empty() {
        return Map::default();
    }
    // A thunk has the place and the plain name of the function that it leads to.
    for disassembly in code
        .functions
        .iter()
        .filter(|it| !is_thunk(it.function.names[0]))
    {
        let mut outermost = disassembly
            .sites
            .iter()
            .filter_map(|(_, frames)| frames.last());
        if let Some(frame) = outermost
            .next()
            .filter(|it| code.unmangled.contains_key(&it.function))
        {
            aliases.unite(&[frame.function, hash::guid(disassembly.function.names[0])]);
        }
    }

    let in_target: Set<Guid> = code
        .names
        .keys()
        .map(|&guid| aliases.canonical(guid))
        .collect();
    let in_profile: Set<Guid> = profile
        .symbols
        .keys()
        .map(|&guid| aliases.canonical(guid))
        .collect();
    let mut by_place = Map::<_, Vec<(Guid, &str)>>::default();
    for (&guid, symbol) in profile
        .symbols
        .iter()
        .filter(|(_, it)| it.first_line != 0 && !is_thunk(it.name.as_bytes()))
    {
        let place = (file_name(symbol), symbol.first_line);
        by_place
            .entry(place)
            .or_default()
            .push((guid, &symbol.name));
    }

    // A recording has GCC's plain names too. `None` stands for overloads, which only their lines tell apart.
    let mut moved = Map::<_, Option<Guid>>::default();
    for (&guid, symbol) in &profile.symbols {
        if !in_target.contains(&aliases.canonical(guid)) {
            let entry = moved.entry((file_name(symbol), &*symbol.name));
            entry.and_modify(|it| *it = None).or_insert(Some(guid));
        }
    }

    let mut pairs = Vec::new();
    for (&id, symbol) in &code.compiled_by_gcc {
        let is_lambda = code.unmangled.get(&id) == Some(&Unmangled::LineOfCall);
        if is_lambda || in_profile.contains(&aliases.canonical(id)) {
            continue;
        }
        let is_it = |&&(guid, mangled): &&(Guid, &str)| match code.unmangled.contains_key(&id) {
            true => may_be_mangling_of(&symbol.name, mangled),
            false => {
                !in_target.contains(&aliases.canonical(guid))
                    && short_name(&symbol.name) == short_name(mangled)
            }
        };
        let lines = (0..=MOST_SHIFT).map(|shift| symbol.first_line.saturating_add_signed(shift));
        let mut at_lines = lines.filter_map(|line| by_place.get(&(file_name(symbol), line)));
        let nearest = at_lines.find(|listed| listed.iter().any(|it| is_it(&it)));
        if nearest.is_none() && code.unmangled.contains_key(&id) {
            pairs.extend(
                moved
                    .get(&(file_name(symbol), &*symbol.name))
                    .copied()
                    .flatten()
                    .map(|guid| [id, guid]),
            );
        }
        pairs.extend(
            nearest
                .into_iter()
                .flatten()
                .filter(is_it)
                .map(|&(guid, _)| [id, guid]),
        );
    }
    for pair in pairs {
        aliases.unite(&pair);
    }
    unite_by_lines_of_calls(code, profile, aliases)
}

/// A lambda is the profile's function of its kind that makes a call on the same line.
fn unite_by_lines_of_calls(
    code: &Code,
    profile: &Profile,
    aliases: &mut Aliases,
) -> Map<Guid, u32> {
    let mut by_call = Map::<_, Vec<(Guid, &Symbol)>>::default();
    for location in profile.locations.rows() {
        if let Some(symbol) = profile.symbols.get(&location.function) {
            let line = symbol
                .first_line
                .wrapping_add_signed(location.signed_offset());
            by_call
                .entry((file_name(symbol), line))
                .or_default()
                .push((location.function, symbol));
        }
    }
    let mut first_lines = Map::default();
    for (&id, _) in code
        .unmangled
        .iter()
        .filter(|&(_, &kind)| kind == Unmangled::LineOfCall)
    {
        let Some(call) = code.compiled_by_gcc.get(&id) else {
            continue;
        };
        for &(guid, symbol) in by_call
            .get(&(file_name(call), call.first_line))
            .into_iter()
            .flatten()
        {
            if may_be_mangling_of(&call.name, &symbol.name) {
                aliases.unite(&[id, guid]);
                first_lines.insert(id, symbol.first_line);
            }
        }
    }
    first_lines
}

/// The two builds may have run in different folders.
fn file_name(symbol: &Symbol) -> &str {
    symbol.file.rsplit('/').next().unwrap_or_default()
}

/// A lambda can start on the line of the function around it.
fn may_be_mangling_of(plain: &str, mangled: &str) -> bool {
    let name = plain
        .split('<')
        .next()
        .unwrap_or_default()
        .trim_start_matches('~');
    match name.strip_prefix("operator") {
        Some("()") => mangled.contains("clE") || mangled.contains("clI"),
        Some(rest) if !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_') => true,
        _ => mangled == name || mangled.contains(&format!("{}{name}", name.len())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_name_fits_only_manglings_that_spell_it() {
        for (plain, mangled, fits) in [
            ("make", "_ZL4makev", true),
            ("make", "_ZL7make_itv", false),
            (
                "keep<Record>",
                "_ZN12_GLOBAL__N_14keepINS_6RecordEEEvv",
                true,
            ),
            ("~Table", "_ZN12_GLOBAL__N_15TableD2Ev", true),
            ("operator()", "_ZZ4mainENK3$_0clEv", true),
            ("operator()", "main", false),
        ] {
            assert_eq!(
                may_be_mangling_of(plain, mangled),
                fits,
                "{plain} {mangled}"
            );
        }
    }
}
