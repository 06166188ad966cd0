//! The same sections with the same sizes, apart from what was added.
//!
//! Sizes alone cannot show that: what we add moves the padding. So it takes two steps. The plain link and
//! the target must have sections of the same sizes. And the output must have every input section that the
//! target has, in the same output section, and no others than those that the plan explains:
//!
//! ```text
//!            plain   target                output
//! .plugins   16      16 = a.o:8 + b.o:8    8 = b.o:8                        a difference
//! .text      48      48 = f:32 + g:16      80 = f:32 + g:16 + f.memprof.1   none
//! ```

use std::collections::BTreeMap;

use object::{Object, ObjectSection, SectionKind};

use super::{Comparison, Difference, Output};
use crate::hash::Map;
use crate::native::linker::inputs::is_member;
use crate::native::linker::map::{InputSection, loaded_sections};

/// The linker makes or rewrites the sections whose names start so, from all else. `loading` compares what they say.
#[rustfmt::skip]
const MADE_BY_LINKER: [&str; 19] = [
    ".dyn", ".gnu.hash", ".gnu.version", ".hash", ".interp", ".rela", ".relr", ".plt", ".iplt", ".got", ".igot",
    ".eh_frame", ".sframe", ".note.gnu.property", ".copyrel", ".bss.rel.ro", ".rodata.str", ".rodata.cst", ".toc",
];

/// Compilers put code and data into these by themselves, and a program does not take one as a whole.
#[rustfmt::skip]
const ORDINARY: [&str; 11] = [
    ".text", ".ltext", ".rodata", ".lrodata", ".data", ".ldata", ".bss", ".lbss", ".tdata", ".tbss", ".gcc_except_table",
];

#[derive(Clone, Copy, Default)]
struct Extent {
    size: u64,
    alignment: u64,
    /// Whether identical code folding may drop some of its input sections.
    is_foldable: bool,
}

pub fn is_ordinary(section: &str) -> bool {
    let rests = ORDINARY
        .iter()
        .filter_map(|name| section.strip_prefix(name));
    rests
        .into_iter()
        .any(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn compare(comparison: &Comparison) -> Result<(), Difference> {
    let plain = extents(&comparison.plain);
    let target = extents(&comparison.target);
    let output = extents(&comparison.output);
    let target_inputs = inputs_by_section(&comparison.target);
    let output_inputs = inputs_by_section(&comparison.output);

    let mut names: Vec<&str> = [&plain, &target, &output]
        .into_iter()
        .flat_map(|it| it.keys().copied())
        .collect();
    names.sort_unstable();
    names.dedup();
    for name in names {
        let extent = |of: &BTreeMap<&str, Extent>| of.get(name).copied().unwrap_or_default();
        let (plain, target, output) = (extent(&plain), extent(&target), extent(&output));
        let before = target_inputs.get(name).map_or(&[][..], Vec::as_slice);
        let after = output_inputs.get(name).map_or(&[][..], Vec::as_slice);

        let intent = &comparison.intent;
        let is_folded = intent.folds_code && target.is_foldable;
        let most_padding = target.alignment * before.len() as u64;
        let slack = if intent.relinks && is_ordinary(name) || is_folded {
            most_padding
        } else {
            0
        };
        let has_members = before.iter().any(|input| is_member(input.file));
        let may_be_larger =
            is_folded || intent.extends_target && (is_ordinary(name) || has_members);
        let is_smaller = target.size + slack < plain.size;
        let is_larger = target.size > plain.size + slack && !may_be_larger;
        if is_smaller || is_larger || is_folded && output.size + slack < plain.size {
            return Err(format!(
                "{name} has {} bytes, not {}",
                output.size, plain.size
            ));
        }
        if !is_folded {
            compare_inputs(comparison, name, before, after)?;
        }
    }
    Ok(())
}

fn extents<'a>(output: &Output<'a>) -> BTreeMap<&'a str, Extent> {
    let loaded = loaded_sections(&output.file);
    let mut extents = BTreeMap::<_, Extent>::new();
    for section in output.file.sections() {
        let name = section.name().unwrap_or_default();
        if loaded.contains(&name) && !MADE_BY_LINKER.iter().any(|start| name.starts_with(start)) {
            let extent = extents.entry(name).or_default();
            extent.size += section.size();
            extent.alignment = extent.alignment.max(section.align());
            extent.is_foldable = is_foldable(name, section.kind());
        }
    }
    extents
}

/// Linkers fold what never changes, unless start and stop markers could name its section.
fn is_foldable(name: &str, kind: SectionKind) -> bool {
    let is_constant =
        [SectionKind::Text, SectionKind::ReadOnlyData].contains(&kind) || name == ".data.rel.ro";
    is_constant && name.contains('.')
}

fn inputs_by_section<'o, 'a>(output: &'o Output<'a>) -> Map<&'a str, Vec<&'o InputSection<'a>>> {
    let mut inputs = Map::<_, Vec<_>>::default();
    // GNU ld books these to the first object. Their order, and so their padding, follows the size of its symbol table.
    let copies = output.copy_relocations();
    let has_copies = |input: &InputSection| {
        let mut offsets = copies.iter().map(|copy| copy.wrapping_sub(input.address));
        input.name == ".data.rel.ro" && offsets.any(|offset| offset < input.size)
    };
    for input in &output.map.sections {
        if !is_merged(input) && !has_copies(input) {
            inputs.entry(input.output).or_default().push(input);
        }
    }
    inputs
}

/// The size of such a one depends on what the others hold.
fn is_merged(input: &InputSection) -> bool {
    let is_pool = |suffix: &str| {
        let number = suffix.strip_prefix("str").or(suffix.strip_prefix("cst"));
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    };
    input.file == "<internal>"
        || input.name == ".dynbss"
        || input.name.rsplit('.').take(2).any(is_pool)
}

/// An input section is known by its name and size, since its file may be a copy now.
fn compare_inputs(
    comparison: &Comparison,
    section: &str,
    before: &[&InputSection],
    after: &[&InputSection],
) -> Result<(), Difference> {
    let mut missing = Map::<_, usize>::default();
    for input in before {
        *missing.entry((input.name, input.size)).or_default() += 1;
    }
    let (maybe_added, others): (Vec<&InputSection>, Vec<_>) = after
        .iter()
        .partition(|input| comparison.may_be_added(input));
    for input in &others {
        match missing.get_mut(&(input.name, input.size)) {
            Some(count) if *count > 0 => *count -= 1,
            _ => return Err(format!("{section} gains {}", describe(input))),
        }
    }
    for input in maybe_added {
        if let Some(count) = missing.get_mut(&(input.name, input.size)) {
            *count = count.saturating_sub(1);
        }
    }
    match before
        .iter()
        .find(|input| missing[&(input.name, input.size)] > 0)
    {
        Some(input) => Err(format!("{section} lacks {}", describe(input))),
        None => Ok(()),
    }
}

fn describe(input: &InputSection) -> String {
    format!(
        "{} of {}, with {} bytes",
        input.name, input.file, input.size
    )
}
