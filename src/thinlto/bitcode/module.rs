//! A module block: its symbols, hash and summary.

use rayon::prelude::*;

use super::codes::block;
use super::codes::module::{self as code, declares_symbol};
use super::debug_names::DebugNames;
use super::stacks::Stacks;
use super::summary::Summary;
use super::{allocation_calls, join_halves, module_hash, reader};
use crate::error::InputError;
use crate::formats::bitstream::{Block, Entry};
use crate::hash::guid;
use crate::thinlto::objects::{Module, ModuleHash, Symbol, SymbolKind};

/// It is hashed again for every local symbol.
const LONGEST_SOURCE_FILE: usize = 4096;
const HASHED_TOGETHER: usize = 1024;
/// Those up to the linkage.
const SYMBOL_OPERANDS: usize = 6;
const INTERNAL_LINKAGE: u64 = 3;
const PRIVATE_LINKAGE: u64 = 9;

pub enum Found {
    Summary(Box<Module>),
    Index,
    Nothing,
}

/// What a quick pass over a module block finds.
#[derive(Default)]
struct Outline {
    symbols: usize,
    hash: ModuleHash,
    summary: Option<Block>,
    is_index: bool,
    has_bodies: bool,
}

pub fn read(name: &str, bytes: &[u8], block: Block, strings: &[u8]) -> Result<Found, InputError> {
    let read_summary = |block, symbols| {
        let (summary, stacks) = rayon::join(
            || Summary::read(bytes, block, symbols),
            || Stacks::read(bytes, block),
        );
        summary?.with_stacks(stacks?, block)
    };
    let (outlined, names) = rayon::join(
        || {
            outline(bytes, block).map(|found| {
                (
                    found
                        .summary
                        .map(|block| read_summary(block, found.symbols)),
                    found,
                )
            })
        },
        || read_names(bytes, block, strings),
    );
    let (module, outline) = outlined?;
    let Some(module) = module else {
        return Ok(if outline.is_index {
            Found::Index
        } else {
            Found::Nothing
        });
    };
    let (mut symbols, debug) = names?;
    let mut module = module?;
    symbols.append(module.symbols.rows_mut());
    let name = name.into();
    let hash = outline.hash;
    let symbols = symbols.into();
    let strings = strings.into();
    let mut module = Module {
        name,
        hash,
        symbols,
        strings,
        debug_names: debug.names,
        ..module
    };
    if outline.has_bodies || module.definitions.is_empty() {
        let calls = allocation_calls::read(bytes, block, &module, debug.has_debug_info)?;
        module.allocation_calls = Some(calls);
    }
    Ok(Found::Summary(Box::new(module)))
}

fn outline(bytes: &[u8], block: Block) -> Result<Outline, InputError> {
    let mut reader = reader(bytes);
    let mut outline = Outline::default();

    reader.enter(block);
    loop {
        match reader.next_wanting(|code| code == code::HASH)? {
            Entry::Record(code::HASH) => outline.hash = module_hash(&reader)?,
            Entry::Record(code) if declares_symbol(code) && outline.has_bodies => {
                return Err(reader.fault("a symbol is declared after the bodies of the functions"));
            }
            Entry::Record(code) => outline.symbols += usize::from(declares_symbol(code)),
            Entry::Block(block) => match block.id {
                block::MODULE_PATHS => {
                    return Ok(Outline {
                        is_index: true,
                        ..Outline::default()
                    });
                }
                block::SUMMARY => outline.summary = Some(block),
                id => outline.has_bodies |= id == block::FUNCTION,
            },
            Entry::End => return Ok(outline),
        }
    }
}

fn read_names(
    bytes: &[u8],
    block: Block,
    strings: &[u8],
) -> Result<(Vec<Symbol>, DebugNames), InputError> {
    let mut reader = reader(bytes);
    let mut symbols = Vec::new();
    let mut source_file = Vec::new();
    let mut listed_guids = Vec::new();
    let mut name_bytes = 0;
    let mut debug = DebugNames::default();
    reader.enter(block);
    loop {
        match reader.next_wanting(|code| code == code::SOURCE_FILE || code == code::GUIDS)? {
            Entry::Record(code) if declares_symbol(code) => {
                let symbol = symbol(reader.first_operands(SYMBOL_OPERANDS), strings);
                name_bytes += symbol.as_ref().map_or(0, |symbol| symbol.name.len());
                let symbol = symbol.filter(|_| name_bytes <= strings.len());
                symbols.push(
                    symbol.ok_or_else(|| {
                        reader.fault("a symbol's name is not in the table of names")
                    })?,
                );
            }
            Entry::Record(code::SOURCE_FILE) if reader.operands().len() > LONGEST_SOURCE_FILE => {
                return Err(reader.fault(format!(
                    "the source file's name is over {LONGEST_SOURCE_FILE} bytes long"
                )));
            }
            Entry::Record(code::SOURCE_FILE) => {
                source_file = reader.operands().iter().map(|&byte| byte as u8).collect()
            }
            Entry::Record(code::GUIDS) => {
                let (halves, _) = reader.operands().as_chunks();
                listed_guids.extend(halves.iter().map(|&[high, low]| join_halves(high, low)));
            }
            Entry::Block(block) => match block.id {
                block::MODULE_PATHS => break,
                block::METADATA => debug.read_metadata(&mut reader, block)?,
                block::FUNCTION if !debug.has_debug_info => break,
                block::FUNCTION => debug.read_function(&mut reader, block)?,
                _ => {}
            },
            Entry::Record(_) => {}
            Entry::End => break,
        }
    }
    assign_guids(&mut symbols, strings, source_file);
    // A symbol keeps the GUID that it was first given, even if it is renamed.
    for (symbol, listed) in symbols.iter_mut().zip(listed_guids) {
        if listed != 0 {
            symbol.guid = listed;
        }
    }
    Ok((symbols, debug))
}

fn symbol(operands: &[u64], strings: &[u8]) -> Option<Symbol> {
    let &[offset, length, .., linkage] = operands.first_chunk::<SYMBOL_OPERANDS>()?;
    let name = u32::try_from(offset).ok()?..u32::try_from(offset.checked_add(length)?).ok()?;
    // A leading 1 only tells the code generator to add no prefix.
    let marked = strings
        .get(name.start as usize..name.end as usize)?
        .starts_with(&[1]);
    let kind = if matches!(linkage, INTERNAL_LINKAGE | PRIVATE_LINKAGE) {
        SymbolKind::Local
    } else {
        SymbolKind::Global
    };
    Some(Symbol {
        guid: 0,
        name: name.start + u32::from(marked)..name.end,
        kind,
    })
}

fn assign_guids(symbols: &mut [Symbol], strings: &[u8], source_file: Vec<u8>) {
    let mut prefix = if source_file.is_empty() {
        b"<unknown>".into()
    } else {
        source_file
    };
    prefix.push(b';');
    symbols.par_chunks_mut(HASHED_TOGETHER).for_each(|symbols| {
        let mut qualified = prefix.clone();
        for symbol in symbols {
            let name = &strings[symbol.name.start as usize..symbol.name.end as usize];
            symbol.guid = if symbol.kind == SymbolKind::Local {
                qualified.truncate(prefix.len());
                qualified.extend_from_slice(name);
                guid(&qualified)
            } else {
                guid(name)
            };
        }
    });
}
