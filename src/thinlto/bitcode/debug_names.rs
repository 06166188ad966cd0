//! The mangled names in a module's debug info, which alone knows the functions that were inlined everywhere.

use super::codes::{block, function, metadata};
use super::metadata::strings;
use crate::error::InputError;
use crate::formats::bitstream::{Block, Entry, Reader};

#[derive(Default)]
pub struct DebugNames {
    /// Each is ended by a zero.
    pub names: Vec<u8>,
    pub has_debug_info: bool,
}

impl DebugNames {
    /// Reads the strings with which a metadata block starts, and skips the rest.
    pub fn read_metadata(&mut self, reader: &mut Reader, block: Block) -> Result<(), InputError> {
        reader.enter(block);
        match reader.next()? {
            Entry::End => return Ok(()),
            Entry::Record(metadata::STRINGS) => {
                for string in strings(reader) {
                    self.has_debug_info |= string == b"Debug Info Version";
                    if string.starts_with(b"_Z") || string.starts_with(b"_R") {
                        self.names.extend_from_slice(string);
                        self.names.push(0);
                    }
                }
            }
            _ => {}
        }
        reader.leave();
        Ok(())
    }

    /// Reads the strings that one function alone uses. They come before its instructions, which are skipped.
    pub fn read_function(&mut self, reader: &mut Reader, block: Block) -> Result<(), InputError> {
        reader.enter(block);
        while reader.is_at_block_or_plain_record() {
            match reader.next()? {
                Entry::Block(block) if block.id == block::METADATA => {
                    self.read_metadata(reader, block)?
                }
                Entry::Block(_) | Entry::Record(function::BLOCK_COUNT) => {}
                _ => break,
            }
        }
        reader.leave();
        Ok(())
    }
}
