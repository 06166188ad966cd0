//! Sorts a builder's stacks, finds the equal ones and writes each out once.

use super::pieces::{self, PieceId, USUAL_FRAMES};
use super::sort::{self, Sorted};
use super::{LocationId, ProfileBuilder, SampleId, shared_start};
use crate::arena::{Arena, Id, Lists};

/// What a profile's frames come to.
pub struct FrameOrder {
    /// Above 0, and equal for frames that differ only in their inline flags, as LLVM's context ids are.
    pub keys: Arena<LocationId, u32>,
    pub renamed: Arena<LocationId, LocationId>,
}

pub struct Arranged {
    pub stacks: Lists<SampleId, LocationId>,
    /// The builder's entries that each sample adds up.
    pub entries: Lists<SampleId, u32>,
}

pub fn arrange(builder: &ProfileBuilder, frames: &FrameOrder) -> Arranged {
    let all_observed: Option<Vec<&[PieceId]>> = builder
        .entries
        .iter()
        .map(|stack| builder.pieces_of(stack))
        .collect();
    if let Some(stacks) = all_observed {
        let renamed = builder
            .pieces
            .frames
            .clone()
            .map(|frame| frames.renamed[frame]);
        let spell = |stack: &[PieceId], out: &mut [LocationId]| {
            pieces::spell::<USUAL_FRAMES, _, _>(stack, &renamed, out)
        };
        return arrange_by(builder, &stacks, &builder.pieces.keys(&frames.keys), spell);
    }
    let entries = &builder.entries;
    let observed_length = |index: usize| {
        builder
            .pieces_of(&entries[index])
            .map_or(0, |_| entries[index].length())
    };
    let spelt =
        Lists::<SampleId, _>::written((0..entries.len()).map(observed_length), |index, out| {
            let stack = builder
                .pieces_of(&entries[index.index()])
                .unwrap_or_default();
            pieces::spell::<USUAL_FRAMES, _, _>(stack, &builder.pieces.frames, out);
        });
    let stacks = entries
        .iter()
        .zip(spelt.iter())
        .map(|(entry, (_, frames))| builder.frames_of(entry).unwrap_or(frames));
    let rename = |stack: &[LocationId], out: &mut [LocationId]| {
        for (out, &frame) in out.iter_mut().zip(stack) {
            *out = frames.renamed[frame];
        }
    };
    arrange_by(builder, &Vec::from_iter(stacks), &frames.keys, rename)
}

/// `stacks` are those of the builder's entries, as frames or as pieces.
fn arrange_by<T: Id>(
    builder: &ProfileBuilder,
    stacks: &[&[T]],
    keys: &Arena<T, u32>,
    spell: impl Fn(&[T], &mut [LocationId]) + Sync,
) -> Arranged {
    let part = |a: usize, b: usize, mut shared: usize| loop {
        shared += shared_start(&stacks[a][shared..], &stacks[b][shared..]);
        let key = |stack: usize| stacks[stack].get(shared).map_or(0, |&item| keys[item]);
        if key(a) != key(b) || key(a) == 0 {
            return (shared, [key(a), key(b)]);
        }
        shared += 1;
    };
    let mut order = sort::sorted(stacks.len(), &part);
    let stack = |sorted: &Sorted| stacks[sorted.index as usize];
    let entry = |sorted: &Sorted| &builder.entries[sorted.index as usize];
    let identity = |sorted: &Sorted| entry(sorted).observation.map_or(0, |seen| seen.identity);
    let mut groups: Arena<SampleId, &[Sorted]> = Arena::default();
    for equals in order.chunk_by_mut(|_, next| next.shared as usize == stack(next).len()) {
        equals.sort_by_key(identity);
        groups
            .rows_mut()
            .extend(equals.chunk_by(|a, b| identity(a) == identity(b)));
    }

    let write = |sample: SampleId, out: &mut [LocationId]| {
        let (first, others) = groups[sample].split_first().expect("no group is empty");
        spell(stack(first), out);
        // Of stacks that differ only in inlining, the most inlined one is listed by the most functions.
        for other in others {
            let mut spelt = out.to_vec();
            spell(stack(other), &mut spelt);
            if *spelt > *out {
                out.copy_from_slice(&spelt);
            }
        }
    };
    let mut entries = Lists::default();
    for equals in groups.rows().iter() {
        entries.push(equals.iter().map(|sorted| sorted.index));
    }
    Arranged {
        stacks: Lists::written(
            groups
                .rows()
                .iter()
                .map(|equals| entry(&equals[0]).length()),
            write,
        ),
        entries,
    }
}
