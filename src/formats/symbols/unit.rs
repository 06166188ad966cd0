//! Answers a request from one compilation unit, by the rules of `llvm-profdata`.

use gimli::UnitRef;

use super::elf::SymbolTable;
use super::names::{Function, Names};
use super::scan::{Extent, Row, Scan, ScopeId, is_live, scan, within};
use super::{Findings, Point, Request, Slice, function_guid};
use crate::hash::Map;
use crate::profile::{Callee, Location};

/// LLVM drops an address whose innermost frame is in one of these.
const ALLOCATOR_FILES: [&str; 3] = [
    "memprof_malloc_linux.cpp",
    "memprof_new_delete.cpp",
    "memprof_interceptors.cpp",
];

/// `held` are the requested addresses in the unit's ranges.
pub fn examine<'a>(
    unit: UnitRef<Slice<'a>>,
    names: &mut Names<'a>,
    held: &[u64],
    table: &SymbolTable,
    request: &Request,
) -> gimli::Result<Findings> {
    let source = unit
        .name
        .map(|name| name.to_string_lossy())
        .unwrap_or_default();
    let in_runtime = ["memprof_", "sanitizer_"]
        .iter()
        .any(|start| base_name(&source).starts_with(start))
        && source.contains("lib/");
    // Neither the runtime nor assembly is ever compiled for profiling.
    let is_profiled = !in_runtime && !source.ends_with(".S") && !source.ends_with(".s");

    let scan = scan(unit, request, Extent::Addresses, names)?;
    let addresses = addresses(&scan, held, request);
    let scopes = scan.scopes_at(&addresses);
    let rows = rows(unit, &addresses)?;
    let callees: Map<_, _> = scan
        .calls
        .iter()
        .map(|call| (call.address, call.callee))
        .collect();

    let mut findings = Findings::default();
    for ((address, scope), row) in addresses.into_iter().zip(scopes).zip(rows) {
        let is_allocator = || {
            names
                .path(&unit, row.file)
                .is_some_and(|path| ALLOCATOR_FILES.contains(&base_name(&path)))
        };
        let mut point = match scope {
            Some(_) if source.contains("memprof_") && is_allocator() => Point::default(),
            Some(scope) => frames(&scan, scope, row, names)?,
            None => Point {
                lacks_profiling_info: true,
                ..Point::default()
            },
        };
        point.callee = match callees.get(&address) {
            Some(&Some(callee)) => names
                .function(callee)?
                .map(|function| Callee::Direct(function.guid)),
            Some(None) => Some(Callee::Indirect),
            None => None,
        };
        findings.points.push((
            address,
            Point {
                lacks_profiling_info: point.lacks_profiling_info && is_profiled,
                in_runtime,
                ..point
            },
        ));
    }
    if is_profiled {
        link_functions(&scan, table, names, &mut findings)?;
    }
    if names.has_first_lines {
        for (_, point) in &mut findings.points {
            point.lacks_profiling_info = false;
        }
    }
    Ok(Findings {
        symbols: std::mem::take(&mut names.symbols),
        ..findings
    })
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The requested addresses in this unit, and those of the calls in requested functions.
fn addresses(scan: &Scan, held: &[u64], request: &Request) -> Vec<u64> {
    let mut addresses: Vec<_> = scan
        .calls
        .iter()
        .filter(|call| call.requested)
        .map(|call| call.address)
        .collect();
    let functions = scan
        .ranges
        .iter()
        .filter(|(_, scope)| scan.scopes[*scope].call.is_none());
    for (range, _) in functions {
        addresses.extend(&request.addresses[within(request.addresses, range)]);
    }
    addresses.extend(held);
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}

/// The row that covers each address. Folded functions leave several sequences at one address, and the first counts.
pub fn rows(unit: UnitRef<Slice>, addresses: &[u64]) -> gimli::Result<Vec<Row>> {
    let mut found = vec![None; addresses.len()];
    let Some(program) = unit.line_program.clone().filter(|_| !addresses.is_empty()) else {
        return Ok(vec![Row::default(); addresses.len()]);
    };
    // The sequence's previous row, and the first of `addresses` that no earlier row of the sequence covers.
    let (mut rows, mut sequence) = (program.rows(), None);
    while let Some((_, row)) = rows.next_row()? {
        let first = |start| {
            if is_live(start) {
                addresses.partition_point(|&address| address < start)
            } else {
                addresses.len()
            }
        };
        let (previous, mut next) =
            sequence.unwrap_or_else(|| (Row::default(), first(row.address())));
        while addresses
            .get(next)
            .is_some_and(|&address| address < row.address())
        {
            found[next].get_or_insert(previous);
            next += 1;
        }
        sequence = (!row.end_sequence()).then_some((Row::from(row), next));
    }
    Ok(found.into_iter().map(Option::unwrap_or_default).collect())
}

fn frames(scan: &Scan, innermost: ScopeId, row: Row, names: &mut Names) -> gimli::Result<Point> {
    let frames = scan.frames(innermost, row, names)?;
    let mut point = Point::default();
    for (depth, (function, row)) in frames.iter().enumerate() {
        point.frames.push(Location {
            function: function.guid,
            line_offset: line_offset(function, row.line),
            column: row.column,
            inlined: depth + 1 < frames.len(),
        });
        point.lacks_profiling_info |= function.lacks_line;
    }
    Ok(point)
}

/// In the 16 bits that clang matches, where `llvm-profdata` keeps 32.
///
/// A call that the optimizer merged to line 0 matches nothing either way, and is left as LLVM has it.
fn line_offset(function: &Function, line: u32) -> u32 {
    if line == 0 && !function.is_generated {
        return line.wrapping_sub(function.first_line);
    }
    Location::offset(line, function.first_line)
}

/// Finds the tail calls, and the other names by which functions are called.
fn link_functions(
    scan: &Scan,
    table: &SymbolTable,
    names: &mut Names,
    findings: &mut Findings,
) -> gimli::Result<()> {
    for &(caller, callee) in &scan.tail_calls {
        let pair = names.function(caller)?.zip(names.function(callee)?);
        findings
            .tail_calls
            .extend(pair.map(|(caller, callee)| (caller.guid, callee.guid)));
    }
    for &(start, offset) in &scan.functions {
        let aliases = table.names_around(start);
        if aliases.clone().nth(1).is_some()
            && let Some(function) = names.function(offset)?
        {
            findings.aliases.extend(aliases.map(|alias| {
                (
                    function_guid(&String::from_utf8_lossy(alias)),
                    function.guid,
                )
            }));
        }
    }
    Ok(())
}
