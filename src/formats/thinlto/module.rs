//! A module block: its symbols, hash and summary. Instructions are skipped unread.

use super::codes::{block, module as code};
use super::debug_names::DebugNames;
use super::{module_hash, reader, summary};
use crate::error::InputError;
use crate::formats::bitstream::{Block, Entry};
use crate::hash::guid;
use crate::program::from_objects::{Module, Symbol, SymbolKind};

/// It is hashed again for every local symbol.
const LONGEST_SOURCE_FILE: usize = 4096;
const INTERNAL_LINKAGE: u64 = 3;
const PRIVATE_LINKAGE: u64 = 9;

pub enum Found {
    Summary(Box<Module>),
    Index,
    Nothing,
}

pub fn read(name: &str, bytes: &[u8], block: Block, strings: &[u8]) -> Result<Found, InputError> {
    let (found, names) = rayon::join(|| find_summary(bytes, block), || read_names(bytes, block, strings));
    let (mut symbols, debug) = names?;
    let mut found = found?;
    if let Found::Summary(module) = &mut found {
        symbols.append(module.symbols.rows_mut());
        (module.name, module.symbols) = (name.into(), symbols.into());
        (module.strings, module.debug_names) = (strings.into(), debug.names);
    }
    Ok(found)
}

fn declares_symbol(code: u64) -> bool {
    matches!(code, code::VARIABLE | code::FUNCTION | code::ALIAS | code::IFUNC)
}

/// All that the module has, but for what [`read_names`] finds.
fn find_summary(bytes: &[u8], block: Block) -> Result<Found, InputError> {
    let mut reader = reader(bytes);
    let (mut declared, mut hash, mut summary, mut has_bodies) = (0, [0; 5], None, false);
    reader.enter(block);
    loop {
        match reader.next_wanting(|code| code == code::HASH)? {
            Entry::Record(code::HASH) => hash = module_hash(&reader)?,
            Entry::Record(code) if declares_symbol(code) && has_bodies => {
                return Err(reader.fault("a symbol is declared after the bodies of the functions"));
            }
            Entry::Record(code) => declared += usize::from(declares_symbol(code)),
            Entry::Block(block) if block.id == block::MODULE_PATHS => return Ok(Found::Index),
            Entry::Block(block) if block.id == block::SUMMARY => summary = Some(block),
            Entry::Block(block) => has_bodies |= block.id == block::FUNCTION,
            Entry::End => break,
        }
    }
    let Some(summary) = summary else { return Ok(Found::Nothing) };
    Ok(Found::Summary(Box::new(Module { hash, ..summary::read(bytes, summary, declared)? })))
}

fn read_names(bytes: &[u8], block: Block, strings: &[u8]) -> Result<(Vec<Symbol>, DebugNames), InputError> {
    let mut reader = reader(bytes);
    let (mut symbols, mut source_file) = (Vec::new(), Vec::new());
    let (mut name_bytes, mut debug) = (0, DebugNames::default());
    reader.enter(block);
    loop {
        match reader.next_wanting(|code| code == code::SOURCE_FILE)? {
            Entry::Record(code) if declares_symbol(code) => {
                let symbol = symbol(reader.stream_operands(), strings);
                name_bytes += symbol.as_ref().map_or(0, |symbol| symbol.name.len());
                let symbol = symbol.filter(|_| name_bytes <= strings.len());
                symbols.push(symbol.ok_or_else(|| reader.fault("a symbol's name is not in the table of names"))?);
            }
            Entry::Record(code::SOURCE_FILE) if reader.operands().len() > LONGEST_SOURCE_FILE => {
                return Err(reader.fault(format!("the source file's name is over {LONGEST_SOURCE_FILE} bytes long")));
            }
            Entry::Record(code::SOURCE_FILE) => {
                source_file = reader.operands().iter().map(|&byte| byte as u8).collect()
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
    Ok((symbols, debug))
}

fn symbol(mut operands: impl Iterator<Item = u64>, strings: &[u8]) -> Option<Symbol> {
    let (offset, length, linkage) = (operands.next()?, operands.next()?, operands.nth(3)?);
    let name = u32::try_from(offset).ok()?..u32::try_from(offset.checked_add(length)?).ok()?;
    // A leading 1 only tells the code generator to add no prefix.
    let marked = strings.get(name.start as usize..name.end as usize)?.starts_with(&[1]);
    let kind =
        if matches!(linkage, INTERNAL_LINKAGE | PRIVATE_LINKAGE) { SymbolKind::Local } else { SymbolKind::Global };
    Some(Symbol { guid: 0, name: name.start + u32::from(marked)..name.end, kind })
}

fn assign_guids(symbols: &mut [Symbol], strings: &[u8], source_file: Vec<u8>) {
    let mut qualified = if source_file.is_empty() { b"<unknown>".into() } else { source_file };
    qualified.push(b';');
    let prefix = qualified.len();
    for symbol in symbols {
        let name = &strings[symbol.name.start as usize..symbol.name.end as usize];
        symbol.guid = if symbol.kind == SymbolKind::Local {
            qualified.truncate(prefix);
            qualified.extend_from_slice(name);
            guid(&qualified)
        } else {
            guid(name)
        };
    }
}
