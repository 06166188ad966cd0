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
    pub(super) fn peek(&self) -> u64 {
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8) {
            Some(word) => {
                u64::from_le_bytes(word.try_into().expect("the range is eight bytes long"))
            }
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
        let chunks = (56 / width).min(4);
        let more = 1u64 << (width - 1);
        let word = self.peek();
        if word & more == 0 {
            self.position += width as usize;
            return word & (more - 1);
        }
        // Most others have a few chunks, but how many is unpredictable, so these are decoded without a branch.
        let last_chunks = !word & (0..chunks).fold(0, |mask, chunk| mask | more << (chunk * width));
        if last_chunks == 0 {
            return self.vbr_by_chunks(width);
        }
        self.position += last_chunks.trailing_zeros() as usize + 1;
        let word = word & (last_chunks ^ (last_chunks - 1));
        (0..chunks).fold(0, |value, chunk| {
            value | (word & (more - 1) << (chunk * width)) >> chunk
        })
    }

    /// As [`Self::vbr`], for long numbers and for widths that are not known when compiling.
    #[inline(always)]
    pub(super) fn vbr_by_chunks(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut value = 0;
        let mut shift = 0;
        while shift < u64::BITS {
            let chunk = self.peek();
            self.position += width as usize;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return value;
            }
            shift += width - 1;
        }
        self.position = self.position.max(self.bytes.len() * 8) + 1;
        0
    }

    /// Moves past `count` numbers by counting their last chunks, a word at a time.
    #[inline(always)]
    pub(super) fn skip_vbrs(&mut self, width: u32, mut count: u64) {
        let chunks = 56 / width;
        let more = (0..chunks).fold(0, |mask, chunk| mask | 1u64 << (chunk * width + width - 1));
        while count > 0 {
            let last_chunks = !self.peek() & more;
            let whole = u64::from(last_chunks.count_ones());
            if whole >= count {
                let from_last = (1..count).fold(last_chunks, |rest, _| rest & (rest - 1));
                self.position += from_last.trailing_zeros() as usize + 1;
                return;
            }
            count -= whole;
            self.position += (chunks * width) as usize;
        }
    }

    pub(super) fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
}
