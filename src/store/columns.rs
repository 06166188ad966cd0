//! Columns of little-endian integers, each after its length.

use std::io::{self, Write};

use crate::arena::{Id, Lists};

pub fn damaged(cause: impl ToString) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("the stored results are damaged: {}", cause.to_string()),
    )
}

pub struct Writer<'a>(pub &'a mut dyn Write);

impl Writer<'_> {
    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(&(bytes.len() as u64).to_le_bytes())?;
        self.0.write_all(bytes)
    }

    pub fn rows<T, const N: usize>(
        &mut self,
        rows: &[T],
        words: impl Fn(&T) -> [u32; N],
    ) -> io::Result<()> {
        self.0
            .write_all(&(4 * N as u64 * rows.len() as u64).to_le_bytes())?;
        rows.chunks(1 << 14).try_for_each(|chunk| {
            let bytes: Vec<[[u8; 4]; N]> = chunk
                .iter()
                .map(|row| words(row).map(u32::to_le_bytes))
                .collect();
            self.0.write_all(bytes.as_flattened().as_flattened())
        })
    }

    pub fn lists<I: Id, T, const N: usize>(
        &mut self,
        lists: &Lists<I, T>,
        words: impl Fn(&T) -> [u32; N],
    ) -> io::Result<()> {
        let lengths: Vec<u32> = lists.iter().map(|(_, list)| list.len() as u32).collect();
        self.rows(&lengths, |&length| [length])?;
        self.rows(lists.items(), words)
    }
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self) -> io::Result<&'a [u8]> {
        let (length, rest) = self
            .0
            .split_first_chunk()
            .ok_or_else(|| damaged("a column is missing"))?;
        let column;
        (column, self.0) = rest
            .split_at_checked(u64::from_le_bytes(*length) as usize)
            .ok_or_else(|| damaged("a column is cut short"))?;
        Ok(column)
    }

    fn words<const N: usize>(&mut self) -> io::Result<impl Iterator<Item = [u32; N]> + use<'a, N>> {
        let (words, _) = self.bytes()?.as_chunks::<4>();
        let (rows, _) = words.as_chunks::<N>();
        Ok(rows.iter().map(|row| row.map(u32::from_le_bytes)))
    }

    pub fn rows<T, const N: usize>(
        &mut self,
        row: impl FnMut([u32; N]) -> T,
    ) -> io::Result<Vec<T>> {
        Ok(self.words()?.map(row).collect())
    }

    pub fn checked_rows<T, const N: usize>(
        &mut self,
        row: impl FnMut([u32; N]) -> io::Result<T>,
    ) -> io::Result<Vec<T>> {
        self.words()?.map(row).collect()
    }

    pub fn lists<I: Id, T, const N: usize>(
        &mut self,
        item: impl FnMut([u32; N]) -> T,
    ) -> io::Result<Lists<I, T>> {
        let lengths = self.words()?;
        let mut items = self.words()?.map(item);
        let mut lists = Lists::default();
        for [length] in lengths {
            lists.push(items.by_ref().take(length as usize));
        }
        Ok(lists)
    }
}
