//! Stacks from raw profiles, held as a few pieces in place of many frames until they are put in order.
//!
//! A piece ends at the first frame whose position is the outermost of some address, and nowhere else. No piece is then
//! the start of another, so stacks compare by their pieces just as they would by their frames.

use super::{Location, LocationId};
use crate::arena::{Arena, Id, Lists};
use crate::hash::{Map, Set};

define_id!(PieceId);
define_id!(AddressId);

/// Few pieces have more frames than this.
pub const USUAL_FRAMES: usize = 12;
/// Few addresses have more pieces than this.
pub const USUAL_PIECES: usize = 4;

#[derive(Default)]
pub struct Pieces {
    /// Innermost first.
    pub frames: Lists<PieceId, LocationId>,
    pub of_address: Lists<AddressId, PieceId>,
}

impl Pieces {
    pub fn cut(
        addresses: &Lists<AddressId, LocationId>,
        locations: &Arena<LocationId, Location>,
    ) -> Self {
        let position = |&frame: &LocationId| locations[frame].position();
        let ends: Set<_> = addresses
            .iter()
            .filter_map(|(_, frames)| frames.last())
            .map(position)
            .collect();
        let mut pieces = Self::default();
        let mut ids = Map::default();
        for (_, frames) in addresses.iter() {
            let runs = frames.split_inclusive(|frame| ends.contains(&position(frame)));
            let id = |piece| {
                *ids.entry(piece)
                    .or_insert_with(|| pieces.frames.push(<[_]>::iter(piece).copied()))
            };
            pieces.of_address.push(runs.map(id));
        }
        pieces
    }

    /// Keys that order the pieces as their frames' keys do. Like those, they are above 0.
    pub fn keys(&self, frame_keys: &Arena<LocationId, u32>) -> Arena<PieceId, u32> {
        let keyed = self.frames.clone().map(|frame| frame_keys[frame]);
        let mut order: Vec<_> = keyed.iter().collect();
        order.sort_by_key(|&(_, piece)| piece);
        let mut keys = Arena::filled(0, order.len());
        for (equals, key) in order.chunk_by(|a, b| a.1 == b.1).zip(1..) {
            for &(piece, _) in equals.iter() {
                keys[piece] = key;
            }
        }
        keys
    }
}

/// Writes the lists with these ids into `out`, which they fill.
///
/// Lists of up to `USUAL` items are quickest: a copy of that fixed size takes no branch on the length.
#[inline]
pub fn spell<const USUAL: usize, I: Id, T: Copy>(
    ids: &[I],
    lists: &Lists<I, T>,
    mut out: &mut [T],
) {
    for &id in ids {
        let span = lists.span(id);
        match (
            out.first_chunk_mut::<USUAL>(),
            lists.items()[span.start..].first_chunk(),
        ) {
            (Some(to), Some(from)) if span.len() <= USUAL => *to = *from,
            _ => out[..span.len()].copy_from_slice(&lists[id]),
        }
        out = &mut out[span.len()..];
    }
}
