//! The ways in which a number is encoded, alone and in arrays.

use super::Bits;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Char6,
}

impl Scalar {
    #[inline(always)]
    fn read(self, bits: &mut Bits) -> u64 {
        match self {
            Self::Literal(value) => value,
            Self::Fixed(width) => bits.fixed(width),
            Self::Vbr(width) => bits.vbr_by_chunks(width),
            Self::Char6 => CHAR6[bits.fixed(6) as usize].into(),
        }
    }

    /// In bits. A literal counts as one, so that an array's length is bounded by its block's.
    pub fn least_width(self) -> u32 {
        match self {
            Self::Literal(_) => 1,
            Self::Fixed(width) | Self::Vbr(width) => width,
            Self::Char6 => 6,
        }
    }
}

/// A scalar of an abbreviation, prepared so that all kinds read a small number by the same few steps.
#[derive(Clone, Copy)]
pub struct Field {
    pub scalar: Scalar,
    width: usize,
    mask: u64,
    literal: u64,
    /// Bits that, unless all are clear, call for the scalar's own way of reading.
    unusual: u64,
}

impl Field {
    pub fn new(scalar: Scalar) -> Self {
        let (width, literal, unusual) = match scalar {
            Scalar::Literal(value) => (0, value, 0),
            Scalar::Fixed(width) => (width, 0, 0),
            Scalar::Vbr(width) => (width, 0, 1 << (width - 1)),
            Scalar::Char6 => (6, CHAR6[0].into(), u64::MAX),
        };
        Self {
            scalar,
            width: width as usize,
            mask: (1 << width) - 1,
            literal,
            unusual,
        }
    }

    #[inline(always)]
    pub fn read(&self, bits: &mut Bits) -> u64 {
        let chunk = bits.peek() & self.mask;
        if chunk & self.unusual != 0 {
            return self.scalar.read(bits);
        }
        bits.position += self.width;
        chunk | self.literal
    }
}

/// What is left of an array, from `bits` on. Each common width has a loop of its own.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub bits: Bits<'a>,
    pub element: Scalar,
    pub count: usize,
}

impl<'a> Array<'a> {
    /// Takes the next elements. There must be enough of them.
    #[inline(always)]
    pub fn read(&mut self, numbers: &mut [u64]) {
        #[inline(always)]
        fn fill<'a>(
            numbers: &mut [u64],
            mut bits: Bits<'a>,
            read: impl Fn(&mut Bits) -> u64,
        ) -> Bits<'a> {
            for number in numbers {
                *number = read(&mut bits);
            }
            bits
        }
        self.count -= numbers.len();
        self.bits = match self.element {
            Scalar::Vbr(8) => fill(
                numbers,
                self.bits,
                #[inline(always)]
                |bits| bits.vbr(8),
            ),
            Scalar::Vbr(6) => fill(
                numbers,
                self.bits,
                #[inline(always)]
                |bits| bits.vbr(6),
            ),
            Scalar::Fixed(32) => fill(
                numbers,
                self.bits,
                #[inline(always)]
                |bits| bits.fixed(32),
            ),
            element => fill(
                numbers,
                self.bits,
                #[inline(always)]
                |bits| element.read(bits),
            ),
        };
    }

    /// The place after it.
    #[inline(always)]
    pub fn skip(self) -> Bits<'a> {
        let mut bits = self.bits;
        match self.element {
            Scalar::Literal(_) => {}
            Scalar::Vbr(6) => bits.skip_vbrs(6, self.count as u64),
            Scalar::Vbr(width) => bits.skip_vbrs(width, self.count as u64),
            element => bits.position += self.count * element.least_width() as usize,
        }
        bits
    }
}

/// A record's numbers. The buffer only grows, so that filling it takes no check for each.
#[derive(Default)]
pub struct Numbers {
    buffer: Vec<u64>,
    len: usize,
}

impl Numbers {
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Adds places, which the caller must fill.
    #[inline(always)]
    pub fn add(&mut self, count: usize) -> &mut [u64] {
        let start = self.len;
        self.len += count;
        if self.buffer.len() < self.len {
            self.buffer.resize(self.len, 0);
        }
        &mut self.buffer[start..self.len]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn as_slice(&self) -> &[u64] {
        &self.buffer[..self.len]
    }
}
