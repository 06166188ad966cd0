//! Writes a bitstream of plain records.

use super::*;

pub struct Writer {
    bytes: Vec<u8>,
    /// Fewer than 32 bits that are not in `bytes` yet.
    pending: u64,
    pending_bits: u32,
    width: u32,
    /// For each open block, where its body starts and its parent's id width.
    open: Vec<(usize, u32)>,
}

impl Writer {
    pub fn new(magic: [u8; 4]) -> Self {
        Self {
            bytes: magic.into(),
            pending: 0,
            pending_bits: 0,
            width: TOP_WIDTH,
            open: Vec::new(),
        }
    }

    pub fn enter(&mut self, id: u64, width: u32) {
        self.fixed(ENTER_BLOCK, self.width);
        self.vbr(id, 8);
        self.vbr(width.into(), 4);
        self.align();
        self.fixed(0, 32);
        self.open.push((self.bytes.len(), self.width));
        self.width = width;
    }

    pub fn leave(&mut self) {
        self.fixed(END_BLOCK, self.width);
        self.align();
        self.close();
    }

    /// Copies a block of another stream as it is.
    pub fn copy(&mut self, reader: &Reader, block: Block) {
        self.enter(block.id, block.width);
        self.bytes.extend_from_slice(reader.body(block));
        self.close();
    }

    pub fn record(&mut self, code: u64, operands: &[u64]) {
        self.fixed(PLAIN_RECORD, self.width);
        self.vbr(code, 6);
        self.vbr(operands.len() as u64, 6);
        for &operand in operands.iter() {
            self.vbr(operand, 6);
        }
    }

    pub fn finish(self) -> Vec<u8> {
        debug_assert!(self.open.is_empty(), "every block was left");
        self.bytes
    }

    fn close(&mut self) {
        let (start, width) = self.open.pop().expect("a block is open");
        let words = u32::try_from((self.bytes.len() - start) / 4)
            .expect("input limits keep a block under 16 GB");
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
        self.width = width;
    }

    pub(super) fn fixed(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.bytes
                .extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    pub(super) fn vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    pub(super) fn align(&mut self) {
        self.fixed(0, (32 - self.pending_bits) % 32);
    }
}
