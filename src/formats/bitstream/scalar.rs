//! The ways in which a number is encoded, alone and in arrays.

use super::Bits;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[derive(Clone, Copy)]
pub enum Scalar {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Char6,
}

impl Scalar {
    #[inline(always)]
    pub fn read(self, bits: &mut Bits) -> u64 {
        match self {
            Self::Literal(value) => value,
            Self::Fixed(width) => bits.fixed(width),
            Self::Vbr(4) => bits.vbr(4),
            Self::Vbr(6) => bits.vbr(6),
            Self::Vbr(8) => bits.vbr(8),
            Self::Vbr(16) => bits.vbr(16),
            Self::Vbr(width) => bits.vbr(width),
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

/// An array that starts at `bits`. Its methods return the place after it; each common width has a loop of its own.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub bits: Bits<'a>,
    pub element: Scalar,
    pub count: u64,
}

impl<'a> Array<'a> {
    #[inline(always)]
    pub fn read(self, numbers: &mut Vec<u64>) -> Bits<'a> {
        let (mut bits, places) = (self.bits, 0..self.count as usize);
        numbers.reserve(places.len());
        match self.element {
            Scalar::Vbr(6) => places.for_each(|_| numbers.push(bits.vbr(6))),
            Scalar::Vbr(8) => places.for_each(|_| numbers.push(bits.vbr(8))),
            element => places.for_each(|_| numbers.push(element.read(&mut bits))),
        }
        bits
    }

    #[inline(always)]
    pub fn skip(self) -> Bits<'a> {
        let mut bits = self.bits;
        match self.element {
            Scalar::Literal(_) => {}
            Scalar::Vbr(6) => bits.skip_vbrs(6, self.count),
            Scalar::Vbr(width) => bits.skip_vbrs(width, self.count),
            element => bits.position += self.count as usize * element.least_width() as usize,
        }
        bits
    }

    #[inline]
    pub fn numbers(mut self) -> impl Iterator<Item = u64> {
        (0..self.count as usize).map(
            #[inline(always)]
            move |_| self.element.read(&mut self.bits),
        )
    }
}
