//! Gives each function the blocks that the compiler moved out of it.
//!
//! GCC at `-O2`, and clang with `-fsplit-machine-functions`, put unlikely blocks in another section under a
//! local symbol. They are entered by a jump and run in the function's frame, so they are part of it. Offsets
//! in the function run on through its fragments, with a gap so that the end of one is not the start of the next:
//!
//! ```text
//! f        0x1200, 40 bytes     offsets  0 to 40
//! f.cold   0x1080,  5 bytes     offsets 41 to 46
//! ```

use std::ops::Range;

use super::Function;
use crate::hash::Map;
use crate::native::symbols::function_of_fragment;

#[derive(Clone, Debug, PartialEq)]
pub struct Fragment<'a> {
    pub address: u64,
    pub size: u64,
    pub name: &'a [u8],
}

/// The function's own code, or a fragment.
#[derive(Clone, Copy)]
pub struct Piece {
    pub address: u64,
    pub size: u64,
    /// That of its first byte in the function.
    pub offset: u64,
}

/// A symbol of the table, for code.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeSymbol<'a> {
    pub address: u64,
    pub name: &'a [u8],
    pub size: u64,
    /// The source file that it is local to, as the number of the file symbols before it.
    pub scope: Option<usize>,
}

impl Function<'_> {
    /// Its own code comes first.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        let fragments = self.fragments.iter().map(|it| (it.address, it.size));
        let mut next_offset = 0;
        [(self.address, self.size)]
            .into_iter()
            .chain(fragments)
            .map(move |(address, size)| {
                let offset = next_offset;
                next_offset = size.saturating_add(offset + 1).min(u32::MAX.into());
                Piece {
                    address,
                    size,
                    offset,
                }
            })
    }

    /// The number of the piece that an offset is in or at the end of, and the offset in that piece.
    pub fn locate(&self, offset: u32) -> (u32, u32) {
        let earlier = (0..)
            .zip(self.pieces())
            .take_while(|(_, piece)| piece.offset <= offset.into());
        let (number, piece) = earlier.last().expect("the first piece has offset 0");
        (number, offset - piece.offset as u32)
    }

    pub fn address_of(&self, offset: u32) -> u64 {
        let (number, offset) = self.locate(offset);
        let piece = self
            .pieces()
            .nth(number as usize)
            .expect("it was just found");
        piece.address.wrapping_add(offset.into())
    }
}

impl Piece {
    pub fn range(self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

/// Takes the fragments out of `symbols`, and returns them by the address of their function.
///
/// One whose function cannot be told stays. Its object then shows that the function is not whole.
pub fn take<'a>(symbols: &mut Vec<CodeSymbol<'a>>) -> Map<u64, Vec<Fragment<'a>>> {
    let mut namesakes = Map::<&[u8], Vec<(u64, Option<usize>)>>::default();
    for name in symbols
        .iter()
        .filter_map(|symbol| function_of_fragment(symbol.name))
    {
        namesakes.entry(name).or_default();
    }
    for symbol in symbols.iter() {
        if let Some(listed) = namesakes.get_mut(symbol.name) {
            listed.push((symbol.address, symbol.scope));
        }
    }

    let mut fragments = Map::<_, Vec<_>>::default();
    symbols.retain(|symbol| {
        let candidates = function_of_fragment(symbol.name).map(|name| &namesakes[name][..]);
        let Some(function) = candidates.and_then(|it| choose(it, symbol.scope)) else {
            return true;
        };
        fragments.entry(function).or_default().push(Fragment {
            address: symbol.address,
            size: symbol.size,
            name: symbol.name,
        });
        false
    });
    fragments
}

/// Static functions of different files can share a name, with each other and with a global one.
fn choose(candidates: &[(u64, Option<usize>)], scope: Option<usize>) -> Option<u64> {
    let only_in = |wanted: Option<usize>| {
        let mut found = candidates.iter().filter(|&&(_, scope)| scope == wanted);
        found.next().filter(|_| found.next().is_none())
    };
    let only = candidates.first().filter(|_| candidates.len() == 1);
    let (address, _) = only.or_else(|| only_in(scope)).or_else(|| only_in(None))?;
    Some(*address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_run_on_through_the_fragments() {
        let function = Function {
            address: 0x1200,
            size: 40,
            names: vec![b"f"],
            fragments: vec![Fragment {
                address: 0x1080,
                size: 5,
                name: b"f.cold",
            }],
        };
        for (offset, place, address) in [
            (0, (0, 0), 0x1200),
            (40, (0, 40), 0x1228),
            (41, (1, 0), 0x1080),
            (46, (1, 5), 0x1085),
        ] {
            assert_eq!(
                (function.locate(offset), function.address_of(offset)),
                (place, address)
            );
        }
    }

    #[test]
    fn a_fragment_goes_to_the_function_of_its_own_file() {
        let listed = [
            (1, "f.cold", Some(1)),
            (2, "f.cold", Some(2)),
            (3, "g.cold", Some(2)),
            (4, "f.cold.1", Some(2)),
            (10, "f", Some(2)),
            (20, "f", None),
        ];
        let symbol = |(address, name, scope): (u64, &'static str, _)| CodeSymbol {
            address,
            name: name.as_bytes(),
            size: 1,
            scope,
        };
        let mut symbols = Vec::from(listed.map(symbol));
        let fragments = take(&mut symbols);
        assert_eq!(
            (fragments[&20][0].address, fragments[&10][0].address),
            (1, 2)
        );
        assert_eq!(
            Vec::from_iter(symbols.iter().map(|it| it.address)),
            [3, 4, 10, 20]
        );
    }
}
