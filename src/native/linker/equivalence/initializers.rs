//! The same constructors and destructors, in the same order.
//!
//! The tables hold addresses, which all move. So a function is known by its symbols, or in a stripped
//! output by the input section that it lies in.

use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind,
};

use super::{Comparison, Difference, Output, input_section_at, text};
use crate::hash::Map;
use crate::native::rewrite::tasks::GUARDS_SUFFIX;

const TABLES: [&str; 5] = [
    ".preinit_array",
    ".init_array",
    ".ctors",
    ".fini_array",
    ".dtors",
];

struct Entry {
    table: &'static str,
    slot: u64,
    function: Function,
}

enum Function {
    At(u64),
    /// The loader looks it up.
    Named(String),
}

/// Identical code folding gives one function several names.
type Names = Vec<String>;

pub fn compare(comparison: &Comparison) -> Result<(), Difference> {
    let Comparison { plain, output, .. } = comparison;
    let by_map = !plain.map.sections.is_empty() && !comparison.intent.folds_code;
    let expected = entries(plain);
    let found = entries(output);
    let expected_names = names(plain, &expected, by_map);
    let found_names = names(output, &found, by_map);

    let mut expected = expected.iter().zip(&expected_names).peekable();
    for (entry, names) in found.iter().zip(&found_names) {
        let is_it = |&(other, other_names): &(&Entry, &Names)| {
            let is_nameless = names.is_empty() || other_names.is_empty();
            other.table == entry.table
                && (is_nameless || names.iter().any(|name| other_names.contains(name)))
        };
        let is_ours = comparison.is_ours_at(entry.table, entry.slot);
        if is_ours
            || expected.next_if(is_it).is_some()
            || comparison.may_be_added_at(entry.table, entry.slot)
        {
            continue;
        }
        return Err(match expected.peek() {
            Some((other, other_names)) if other.table == entry.table => {
                format!(
                    "{} runs {} in place of {}",
                    entry.table,
                    first(names),
                    first(other_names)
                )
            }
            Some((other, other_names)) if rank(other) < rank(entry) => lacks(other, other_names),
            _ => format!("{} also runs {}", entry.table, first(names)),
        });
    }
    expected
        .next()
        .map_or(Ok(()), |(entry, names)| Err(lacks(entry, names)))
}

fn rank(entry: &Entry) -> Option<usize> {
    TABLES.iter().position(|&table| table == entry.table)
}

fn lacks(entry: &Entry, names: &Names) -> Difference {
    format!("{} does not run {}", entry.table, first(names))
}

fn first(names: &Names) -> &str {
    names
        .first()
        .map_or("a function without a name", String::as_str)
}

fn entries(output: &Output) -> Vec<Entry> {
    let file = &output.file;
    let mut entries = Vec::new();
    for table in TABLES {
        for section in file
            .sections()
            .filter(|section| section.name() == Ok(table))
        {
            let (words, _) = section.data().unwrap_or_default().as_chunks();
            for (slot, &word) in (section.address()..).step_by(size_of::<u64>()).zip(words) {
                let function = Function::At(u64::from_le_bytes(word));
                entries.push(Entry {
                    table,
                    slot,
                    function,
                });
            }
        }
    }

    // Unless the relocations are packed, a position-independent file has the addresses in those.
    let by_slot: Map<u64, usize> = entries.iter().map(|entry| entry.slot).zip(0..).collect();
    let symbols = file.dynamic_symbol_table();
    for (slot, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let Some(&index) = by_slot.get(&slot) else {
            continue;
        };
        entries[index].function = match (relocation.target(), &symbols) {
            (RelocationTarget::Symbol(symbol), Some(symbols)) => {
                let name = symbols
                    .symbol_by_index(symbol)
                    .and_then(|it| it.name_bytes());
                Function::Named(text(name.unwrap_or_default()))
            }
            _ => Function::At(relocation.addend() as u64),
        };
    }
    entries
}

fn names(output: &Output, entries: &[Entry], by_map: bool) -> Vec<Names> {
    let mut at = Map::<u64, Names>::default();
    for entry in entries {
        if let Function::At(address) = entry.function {
            at.insert(
                address,
                Vec::from_iter(by_map.then(|| place(output, address)).flatten()),
            );
        }
    }
    for symbol in output.file.symbols().filter(|_| !by_map) {
        if symbol.kind() == SymbolKind::Text
            && let Some(names) = at.get_mut(&symbol.address())
        {
            names.push(text(symbol.name_bytes().unwrap_or_default()));
        }
    }
    let of_entry = |entry: &Entry| match &entry.function {
        Function::At(address) => at[address].clone(),
        Function::Named(name) => vec![name.clone()],
    };
    entries.iter().map(of_entry).collect()
}

/// Such as `.text.startup+0x10`. Guards stand in for the entry of their function.
fn place(output: &Output, address: u64) -> Option<String> {
    let holds = |section: &object::read::elf::ElfSection64<_>| {
        address.wrapping_sub(section.address()) < section.size()
    };
    let section = output
        .file
        .sections()
        .filter(|it| it.address() != 0)
        .find(holds)?;
    let input = input_section_at(&output.map, section.name().ok()?, address)?;
    let name = input.name.strip_suffix(GUARDS_SUFFIX).unwrap_or(input.name);
    Some(format!("{name}+{:#x}", address - input.address))
}
