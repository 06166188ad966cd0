//! Answers a request from one compilation unit, by the rules of `llvm-profdata`.

use gimli::{Dwarf, UnitHeader, UnitRef};

use super::elf::SymbolTable;
use super::names::Names;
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

pub fn examine<'a>(
    dwarf: &'a Dwarf<Slice<'a>>,
    headers: &'a [UnitHeader<Slice<'a>>],
    header: &UnitHeader<Slice<'a>>,
    table: &SymbolTable,
    request: &Request,
) -> gimli::Result<Findings> {
    let mut names = Names::new(dwarf, headers);
    let unit = names.unit_around(header.offset().0)?;
    let unit = unit.unit_ref(dwarf);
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

    let scan = scan(unit, request, Extent::Addresses, &mut names)?;
    let addresses = addresses(unit, &scan, request)?;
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
            Some(scope) => frames(&scan, scope, row, &mut names)?,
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
        link_functions(&scan, table, &mut names, &mut findings)?;
    }
    Ok(Findings {
        symbols: names.symbols,
        ..findings
    })
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The requested addresses in this unit, and those of the calls in requested functions.
fn addresses(unit: UnitRef<Slice>, scan: &Scan, request: &Request) -> gimli::Result<Vec<u64>> {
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
    let mut ranges: Vec<_> = functions.map(|(range, _)| range.clone()).collect();
    for range in unit.unit_ranges()? {
        ranges.push(range.map(|range| range.begin..range.end)?);
    }
    for range in ranges.iter().filter(|range| is_live(range.start)) {
        addresses.extend(&request.addresses[within(request.addresses, range)]);
    }
    addresses.sort_unstable();
    addresses.dedup();
    Ok(addresses)
}

/// The row that covers each address.
pub fn rows(unit: UnitRef<Slice>, addresses: &[u64]) -> gimli::Result<Vec<Row>> {
    let mut found = vec![Row::default(); addresses.len()];
    let Some(program) = unit.line_program.clone().filter(|_| !addresses.is_empty()) else {
        return Ok(found);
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
            found[next] = previous;
            next += 1;
        }
        sequence = (!row.end_sequence()).then_some((Row::from(row), next));
    }
    Ok(found)
}

fn frames(scan: &Scan, innermost: ScopeId, row: Row, names: &mut Names) -> gimli::Result<Point> {
    let frames = scan.frames(innermost, row, names)?;
    let mut point = Point::default();
    for (depth, (function, row)) in frames.iter().enumerate() {
        point.frames.push(Location {
            function: function.guid,
            line_offset: row.line.wrapping_sub(function.first_line),
            column: row.column,
            inlined: depth + 1 < frames.len(),
        });
        point.lacks_profiling_info |= function.lacks_line;
    }
    Ok(point)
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
