//! Numbers of any width, from the low end of each byte.

/// Reads past the end give zeros, so that inner loops need no error path: check `position` after them.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().expect("the range is eight bytes long")),
            None => last_word(self.bytes.get(at..).unwrap_or_default()),
        };
        word >> (self.position % 8)
    }

    /// A number of up to 32 bits.
    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of 2 to 32 bits. One that outgrows 64 bits moves the position past the end.
    #[inline(always)]
    pub fn vbr(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        loop {
            let mut word = self.peek();
            for _ in 0..56 / width {
                value |= (word & (more - 1)) << shift;
                self.position += width as usize;
                if word & more == 0 {
                    return value;
                }
                shift += width - 1;
                if shift >= u64::BITS {
                    self.position = self.position.max(self.bytes.len() * 8) + 1;
                    return 0;
                }
                word >>= width;
            }
        }
    }

    pub(super) fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
