//! Sorts stacks that share long runs of frames.
//!
//! Comparing two stacks reads their shared frames again for every comparison. Here a few frames at a time are packed
//! into one number, and only stacks that are still equal go on to the next few.

use super::LocationId;

/// A key's low bits say whose it is.
const INDEX_BITS: u32 = 32;

/// The end of a stack that is compared first.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Innermost,
    Outermost,
}

/// The indexes of `stacks` in the order of their frames' ranks, which are below `ranks`.
///
/// A stack comes before those that go on from it, and equal ones keep their order.
pub fn sorted(stacks: &[&[LocationId]], from: End, ranks: usize, rank: impl Fn(LocationId) -> u32) -> Vec<usize> {
    // A frame is its rank plus 1, which leaves 0 for the end of a stack.
    let bits = ranks.max(1).ilog2() + 1;
    let width = ((u128::BITS - INDEX_BITS) / bits) as usize;
    let mut keys: Vec<u128> = (0..stacks.len() as u128).collect();
    let mut pending = vec![(0..keys.len(), 0)];
    while let Some((range, depth)) = pending.pop() {
        let (mut start, group) = (range.start, &mut keys[range]);
        for key in &mut *group {
            let stack = stacks[*key as u32 as usize];
            let (count, mut packed) = (width.min(stack.len() - depth), 0);
            for at in depth..depth + count {
                let frame = stack[if from == End::Innermost { at } else { stack.len() - 1 - at }];
                packed = packed << bits | u128::from(rank(frame) + 1);
            }
            *key = packed << ((width - count) as u32 * bits) << INDEX_BITS | u128::from(*key as u32);
        }
        group.sort_unstable();
        for equals in group.chunk_by(|a, b| a >> INDEX_BITS == b >> INDEX_BITS) {
            if equals.len() > 1 && (equals[0] >> INDEX_BITS) % (1 << bits) != 0 {
                pending.push((start..start + equals.len(), depth + width));
            }
            start += equals.len();
        }
    }
    keys.into_iter().map(|key| key as u32 as usize).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_comparing() {
        let mut random = fastrand::Rng::with_seed(1);
        for ranks in [1, 2, 3, 4, 255, 256, 70_000, u32::MAX] {
            let mut stack = |_| {
                Vec::from_iter(
                    (0..random.usize(..120))
                        .map(|_| LocationId(if random.u8(..40) == 0 { random.u32(..ranks) } else { ranks - 1 })),
                )
            };
            let owned: Vec<_> = (0..200).map(&mut stack).collect();
            let (stacks, mut expected) = (Vec::from_iter(owned.iter().map(Vec::as_slice)), Vec::from_iter(0..200));
            expected.sort_by_key(|&index| stacks[index]);
            assert_eq!(sorted(&stacks, End::Innermost, ranks as usize, |frame| frame.0), expected, "{ranks}");
            expected.sort_by(|&a, &b| stacks[a].iter().rev().cmp(stacks[b].iter().rev()));
            assert_eq!(sorted(&stacks, End::Outermost, ranks as usize, |frame| frame.0), expected, "{ranks}");
        }
    }
}
