//! Reads little-endian numbers, and says where a file is cut off or damaged.

use crate::error::{Code, InputError};

/// How one kind of file reports damage.
pub struct Damage {
    pub code: Code,
    pub remedy: &'static str,
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// From the start of the file to the end of what may be read.
    bytes: &'a [u8],
    position: usize,
    /// Such as `the stack table`.
    part: &'static str,
    damage: &'static Damage,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], part: &'static str, damage: &'static Damage) -> Self {
        Self {
            bytes,
            position: 0,
            part,
            damage,
        }
    }

    pub fn position(&self) -> u64 {
        self.position as u64
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    #[cold]
    pub fn error(&self, cause: impl Into<String>) -> InputError {
        InputError::new(self.damage.code, cause, self.damage.remedy).at_byte(self.position())
    }

    /// A cursor on another part, which starts at this offset in the file.
    pub fn part_at(&self, offset: u64, part: &'static str) -> Result<Self, InputError> {
        match usize::try_from(offset) {
            Ok(position) if position <= self.bytes.len() => Ok(Self {
                position,
                part,
                ..*self
            }),
            _ => Err(self.error(format!(
                "{part} should start at byte {offset:#x}, but the data ends at {:#x}",
                self.bytes.len()
            ))),
        }
    }

    /// Takes the next bytes as a part of their own.
    pub fn part(&mut self, length: u64, part: &'static str) -> Result<Self, InputError> {
        let start = Self { part, ..*self };
        self.position += start.clone().take(length)?.len();
        Ok(Self {
            bytes: &self.bytes[..self.position],
            ..start
        })
    }

    #[inline]
    pub fn take(&mut self, length: u64) -> Result<&'a [u8], InputError> {
        let taken = usize::try_from(length)
            .ok()
            .and_then(|length| self.rest().get(..length));
        let taken = taken.ok_or_else(|| self.cut_off(length))?;
        self.position += taken.len();
        Ok(taken)
    }

    #[cold]
    fn cut_off(&self, wanted: u64) -> InputError {
        self.error(format!(
            "{} is cut off: it needs {wanted} bytes here, and {} are left",
            self.part,
            self.rest().len()
        ))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], InputError> {
        Ok(*self
            .take(N as u64)?
            .first_chunk()
            .expect("that many bytes were taken"))
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, InputError> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64, InputError> {
        self.array().map(u64::from_le_bytes)
    }

    /// Reads a count of things that take at least `size` bytes each, and checks that they fit.
    #[inline]
    pub fn count(&mut self, things: &str, size: u64) -> Result<u64, InputError> {
        let (start, count) = (*self, self.u64()?);
        let left = self.rest().len() as u64;
        if count.saturating_mul(size) > left {
            return Err(start.error(format!(
                "{} lists {count} {things}, but only {left} bytes are left",
                self.part
            )));
        }
        Ok(count)
    }

    /// Reads a count, and takes that many 64-bit numbers.
    #[inline]
    pub fn words(&mut self, things: &str) -> Result<&'a [[u8; 8]], InputError> {
        let count = self.count(things, 8)?;
        Ok(self.take(count * 8)?.as_chunks().0)
    }
}
