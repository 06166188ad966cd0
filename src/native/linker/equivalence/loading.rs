//! The same orders to the loader: libraries, exported and needed symbols, and protections.

use std::collections::BTreeMap;

use object::read::elf::{Dyn, ElfFile64, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, Object, ObjectSection, SectionIndex, elf};

use super::{Comparison, Difference, Output, text};

/// A symbol of the dynamic table, by its name and version.
type Symbols<'a> = BTreeMap<(&'a [u8], &'a [u8]), Symbol>;

struct Symbol {
    /// With its section, if it is exported.
    definition: Option<(SectionIndex, u64)>,
    is_defined: bool,
}

pub fn compare(comparison: &Comparison) -> Result<(), Difference> {
    let (plain, output) = (settings(&comparison.plain), settings(&comparison.output));
    for ((what, plain), (_, output)) in plain.iter().zip(&output) {
        if plain != output {
            return Err(format!("its {what} is {output}, not {plain}"));
        }
    }
    compare_libraries(comparison)?;
    compare_symbols(comparison)
}

fn settings(output: &Output) -> [(&'static str, String); 8] {
    let file = &output.file;
    let segment = |kind| {
        let mut headers = file.elf_program_headers().iter();
        headers.find(|header| header.p_type(LE) == kind)
    };
    let is_executable = |stack: &elf::ProgramHeader64<LE>| stack.p_flags(LE).0 & elf::PF_X.0 != 0;
    let stack = match segment(elf::PT_GNU_STACK).is_none_or(is_executable) {
        true => "executable",
        false => "not executable",
    };
    let interpreter = file
        .section_by_name(".interp")
        .and_then(|it| it.data().ok());
    let listed = |tag| format!("[{}]", dynamic_strings(file, tag).join(":"));
    [
        ("kind", format!("{:?}", file.kind())),
        (
            "loader",
            text(interpreter.unwrap_or(b"none")).replace('\0', ""),
        ),
        ("soname", listed(elf::DT_SONAME)),
        ("rpath", listed(elf::DT_RPATH)),
        ("runpath", listed(elf::DT_RUNPATH)),
        ("stack", stack.into()),
        (
            "set of control-flow protections",
            format!("{:#x}", protections(output)),
        ),
        (
            "use of RELRO",
            segment(elf::PT_GNU_RELRO).is_some().to_string(),
        ),
    ]
}

fn protections(output: &Output) -> u32 {
    let (wanted, _) = output.machine.abi().protections;
    let find = || {
        let section = output.file.section_by_name(".note.gnu.property")?;
        let mut notes = section
            .elf_section_header()
            .notes(LE, output.file.data())
            .ok()??;
        let mut properties = notes
            .next()
            .ok()??
            .gnu_properties(LE)?
            .map_while(Result::ok);
        let property = properties.find(|property| property.pr_type() == wanted)?;
        property.data_u32(LE).ok()
    };
    find().unwrap_or(0)
}

/// The values of the dynamic section's entries with this tag, in order.
pub fn dynamic_strings(file: &ElfFile64<LE>, tag: elf::DynamicTag) -> Vec<String> {
    let (sections, data) = (file.elf_section_table(), file.data());
    let Ok(Some((entries, link))) = sections.dynamic(LE, data) else {
        return Vec::new();
    };
    let table = sections.strings(LE, data, link).unwrap_or_default();
    let tagged = entries.iter().filter(|entry| entry.d_tag(LE) == tag);
    tagged
        .filter_map(|entry| entry.string(LE, table).ok())
        .map(text)
        .collect()
}

/// Their order decides which definition of a symbol counts.
fn compare_libraries(comparison: &Comparison) -> Result<(), Difference> {
    let plain = dynamic_strings(&comparison.plain.file, elf::DT_NEEDED);
    let needed = dynamic_strings(&comparison.output.file, elf::DT_NEEDED);
    let mut kept = needed.clone();
    if comparison.intent.adds_functions {
        kept.retain(|library| plain.contains(library));
    }
    if kept == plain {
        return Ok(());
    }
    Err(format!(
        "it needs the libraries [{}], not [{}]",
        needed.join(", "),
        plain.join(", ")
    ))
}

fn compare_symbols(comparison: &Comparison) -> Result<(), Difference> {
    let Comparison { intent, output, .. } = comparison;
    let (plain, ours) = (symbols(&comparison.plain), symbols(output));
    let verb = |symbol: &Symbol| if symbol.is_defined { "export" } else { "need" };
    let is_added = |symbol: &Symbol| match symbol.definition {
        Some((section, address)) => {
            comparison.may_be_added_at(output.section_name(section), address)
        }
        None => !symbol.is_defined && intent.adds_functions,
    };
    // An allocator may define what the plain link took from a library, or take the calls of it.
    let is_replaced = |name: &[u8]| {
        let mut namesakes = ours
            .range((name, &[][..])..)
            .take_while(|(key, _)| key.0 == name);
        intent.diverted.contains(name) || namesakes.any(|(_, it)| it.is_defined && is_added(it))
    };

    for (key, symbol) in &plain {
        let is_kept = ours
            .get(key)
            .is_some_and(|kept| kept.is_defined == symbol.is_defined);
        if !is_kept && (symbol.is_defined || !is_replaced(key.0)) {
            return Err(format!("it does not {} {}", verb(symbol), spell(key)));
        }
    }
    for (key, symbol) in &ours {
        if !plain.contains_key(key) && !is_added(symbol) {
            return Err(format!("it {}s {}", verb(symbol), spell(key)));
        }
    }
    Ok(())
}

fn spell(&(name, version): &(&[u8], &[u8])) -> String {
    match version {
        [] => text(name),
        _ => format!("{}@{}", text(name), text(version)),
    }
}

fn symbols<'a>(output: &Output<'a>) -> Symbols<'a> {
    let file = &output.file;
    let table = file.elf_dynamic_symbol_table();
    let versions = file.elf_section_table().versions(LE, file.data());
    let versions = versions.ok().flatten().unwrap_or_default();
    let mut symbols = Symbols::new();
    for (index, symbol) in table.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let version = versions.version(versions.version_index(LE, index).index());
        let version = version
            .ok()
            .flatten()
            .map_or(&[][..], |version| version.name());
        let section = table.symbol_section(LE, symbol, index).ok().flatten();
        let listed = Symbol {
            definition: section.map(|section| (section, symbol.st_value(LE))),
            is_defined: !symbol.is_undefined(LE),
        };
        symbols.insert(
            (table.symbol_name(LE, symbol).unwrap_or_default(), version),
            listed,
        );
    }
    symbols
}
