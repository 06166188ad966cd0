//! Tables indexed by typed 32-bit ids.
//!
//! A release is several codegen units without LTO, so whatever runs for each row is marked `#[inline]`.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use rayon::prelude::*;

pub trait Id: Copy + Send + Sync + 'static {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $crate::arena::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(index <= u32::MAX as usize, "input limits keep ids within 32 bits");
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// One row for each id: the table that owns them, or a side table beside it.
#[derive(Clone, Debug, PartialEq)]
pub struct Arena<I, T> {
    rows: Vec<T>,
    id: PhantomData<I>,
}

impl<I: Id, T> Arena<I, T> {
    pub fn filled(value: T, len: usize) -> Self
    where
        T: Clone,
    {
        vec![value; len].into()
    }

    #[inline]
    pub fn push(&mut self, row: T) -> I {
        let id = self.next_id();
        self.rows.push(row);
        id
    }

    #[inline]
    pub fn next_id(&self) -> I {
        I::new(self.rows.len())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline]
    pub fn ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        (0..self.rows.len()).map(I::new)
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.rows
            .iter()
            .enumerate()
            .map(|(index, row)| (I::new(index), row))
    }

    #[inline]
    pub fn rows(&self) -> &[T] {
        &self.rows
    }

    pub fn rows_mut(&mut self) -> &mut Vec<T> {
        &mut self.rows
    }
}

impl<I, T> Default for Arena<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for Arena<I, T> {
    fn from(rows: Vec<T>) -> Self {
        Self {
            rows,
            id: PhantomData,
        }
    }
}

impl<I, T> FromIterator<T> for Arena<I, T> {
    fn from_iter<R: IntoIterator<Item = T>>(rows: R) -> Self {
        Vec::from_iter(rows).into()
    }
}

impl<I: Id, T> Index<I> for Arena<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Arena<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}

/// Consecutive ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdRange<I> {
    pub start: I,
    pub end: I,
}

impl<I: Id> IdRange<I> {
    #[inline]
    pub fn ids(self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone {
        self.indexes().map(I::new)
    }

    #[inline]
    pub fn indexes(self) -> Range<usize> {
        self.start.index()..self.end.index()
    }

    #[inline]
    pub fn len(self) -> usize {
        self.indexes().len()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

/// One list for each id, all in one allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct Lists<I, T> {
    /// Where each list starts, then where the last one ends.
    bounds: Vec<u32>,
    items: Vec<T>,
    id: PhantomData<I>,
}

impl<I: Id, T> Lists<I, T> {
    #[inline]
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) -> I {
        // Most lists have a few items, for which `extend` costs more in calls than it saves.
        for item in list {
            self.items.push(item);
        }
        self.bounds
            .push(u32::try_from(self.items.len()).expect("input limits keep lists within 32 bits"));
        I::new(self.len() - 1)
    }

    pub fn reserve(&mut self, lists: usize, items: usize) {
        self.bounds.reserve(lists);
        self.items.reserve(items);
    }

    pub fn append(&mut self, other: &Self)
    where
        T: Copy,
    {
        let shift = self.items.len() as u32;
        self.items.extend_from_slice(&other.items);
        assert!(
            u32::try_from(self.items.len()).is_ok(),
            "input limits keep lists within 32 bits"
        );
        self.bounds
            .extend(other.bounds[1..].iter().map(|bound| bound + shift));
    }

    /// Groups items under `len` ids, keeping their order.
    pub fn grouped(len: usize, pairs: impl Iterator<Item = (I, T)> + Clone) -> Self
    where
        T: Copy + Default,
    {
        // A counting sort. `bounds[id + 1]` starts as the list's start, and ends as its end.
        let mut bounds = vec![0u32; len + 2];
        for (id, _) in pairs.clone() {
            bounds[id.index() + 2] += 1;
        }
        for index in 1..bounds.len() {
            bounds[index] += bounds[index - 1];
        }
        let mut items = vec![T::default(); bounds[len + 1] as usize];
        for (id, item) in pairs {
            let next = &mut bounds[id.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        bounds.pop();
        Self {
            bounds,
            items,
            id: PhantomData,
        }
    }

    /// Lists of these lengths, each filled in by `write`, on several threads.
    pub fn written(lengths: impl Iterator<Item = usize>, write: impl Fn(I, &mut [T]) + Sync) -> Self
    where
        T: Clone + Default + Send,
    {
        const TOGETHER: usize = 256;
        let ends = lengths.scan(0, |end, length| {
            *end += length;
            Some(u32::try_from(*end).expect("input limits keep lists within 32 bits"))
        });
        let bounds: Vec<_> = [0].into_iter().chain(ends).collect();
        let mut items: Vec<T> =
            rayon::iter::repeat_n(T::default(), bounds[bounds.len() - 1] as usize)
                .collect::<Vec<_>>();
        let mut rest = items.as_mut_slice();
        let next = |[start, end]: &[u32; 2]| {
            rest.split_off_mut(..(end - start) as usize)
                .expect("they add up")
        };
        let lists: Vec<_> = bounds.array_windows().map(next).collect();
        lists
            .into_par_iter()
            .with_min_len(TOGETHER)
            .enumerate()
            .for_each(|(index, list)| write(I::new(index), list));
        Self {
            bounds,
            items,
            id: PhantomData,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &[T])> + Clone {
        (0..self.len()).map(I::new).map(|id| (id, &self[id]))
    }

    /// Consecutive lists.
    #[inline]
    pub fn range(&self, lists: IdRange<I>) -> impl Iterator<Item = (I, &[T])> {
        let spans = self.bounds[lists.start.index()..=lists.end.index()].array_windows();
        lists
            .ids()
            .zip(spans.map(|&[start, end]| &self.items[start as usize..end as usize]))
    }

    /// The lists that have items. It is quick to pass over the others.
    pub fn nonempty(&self) -> impl Iterator<Item = (I, &[T])> + Clone {
        let spans = self
            .bounds
            .array_windows()
            .enumerate()
            .filter(|(_, [start, end])| start != end);
        spans.map(|(index, &[start, end])| {
            (I::new(index), &self.items[start as usize..end as usize])
        })
    }

    /// The items of every list, back to back.
    #[inline]
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The items of consecutive lists.
    #[inline]
    pub fn items_of(&self, lists: IdRange<I>) -> &[T] {
        &self.items
            [self.bounds[lists.start.index()] as usize..self.bounds[lists.end.index()] as usize]
    }

    pub fn into_items(self) -> Vec<T> {
        self.items
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Lists<I, U> {
        Lists {
            bounds: self.bounds,
            items: self.items.into_iter().map(change).collect(),
            id: PhantomData,
        }
    }

    /// Where a list lies among [`Self::items`].
    #[inline]
    pub fn span(&self, id: I) -> Range<usize> {
        self.bounds[id.index()] as usize..self.bounds[id.index() + 1] as usize
    }
}

impl<I, T> Default for Lists<I, T> {
    fn default() -> Self {
        Self {
            bounds: vec![0],
            items: Vec::new(),
            id: PhantomData,
        }
    }
}

impl<I: Id, T> Index<I> for Lists<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, id: I) -> &[T] {
        &self.items[self.span(id)]
    }
}

impl<I: Id, T> IndexMut<I> for Lists<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut [T] {
        let span = self.span(id);
        &mut self.items[span]
    }
}
