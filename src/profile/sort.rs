//! Sorts stacks that share long runs of frames.
//!
//! A plain sort reads the shared frames again in every comparison. This merge sort remembers how many frames each stack
//! shares with the one before it, which settles most comparisons without reading any.

/// Fewer stacks than this are not worth another thread.
const LEAST_PARALLEL: usize = 2048;

/// Where two stacks part: after so many frames, with these keys for their next ones. A stack that ends there has 0.
pub type Parting = (usize, [u32; 2]);

#[derive(Clone, Copy)]
pub struct Sorted {
    pub index: u32,
    /// Frames in common with the stack before.
    pub shared: u32,
    /// The key of the frame after those.
    next: u32,
}

/// Orders the stacks `0..count` by their keys. Equal ones keep their order.
///
/// `part(a, b, shared)` says where two stacks part, given that their first `shared` frames are equal.
pub fn sorted(
    count: usize,
    part: &(impl Fn(usize, usize, usize) -> Parting + Sync),
) -> Vec<Sorted> {
    // The key of a first stack is unknown, and so equal to that of every other first stack.
    let mut stacks: Vec<_> = (0..count as u32)
        .map(|index| Sorted {
            index,
            shared: 0,
            next: u32::MAX,
        })
        .collect();
    sort(&mut stacks.clone(), &mut stacks, part);
    stacks
}

/// Both slices start with the same content. Only `out` ends sorted.
fn sort(
    spare: &mut [Sorted],
    out: &mut [Sorted],
    part: &(impl Fn(usize, usize, usize) -> Parting + Sync),
) {
    if out.len() < 2 {
        return;
    }
    let (left, right) = spare.split_at_mut(out.len() / 2);
    let (out_left, out_right) = out.split_at_mut(left.len());
    if left.len() < LEAST_PARALLEL {
        sort(out_left, left, part);
        sort(out_right, right, part);
    } else {
        rayon::join(
            || sort(out_left, left, part),
            || sort(out_right, right, part),
        );
    }

    // The heads of both halves say what they share with the stack that was taken last.
    let mut at_left = 0;
    let mut at_right = 0;
    while let (Some(a), Some(b)) = (left.get_mut(at_left), right.get_mut(at_right)) {
        let out = &mut out[at_left + at_right];
        let left_first = if (a.shared, a.next) != (b.shared, b.next) {
            let left_first = (b.shared, a.next) < (a.shared, b.next);
            *out = if left_first { *a } else { *b };
            left_first
        } else {
            let (shared, [key_a, key_b]) =
                part(a.index as usize, b.index as usize, a.shared as usize);
            let (first, second, next) = if key_a <= key_b {
                (a, b, key_b)
            } else {
                (b, a, key_a)
            };
            *out = *first;
            second.shared = shared as u32;
            second.next = next;
            key_a <= key_b
        };
        at_left += usize::from(left_first);
        at_right += usize::from(!left_first);
    }
    out[at_left + at_right..].copy_from_slice(if at_left < left.len() {
        &left[at_left..]
    } else {
        &right[at_right..]
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [0, 1, 2, 3, 50, 5000] {
            let mut stack =
                |_| Vec::from_iter((0..random.usize(..30)).map(|_| 1 + random.u32(..12) / 10));
            let stacks: Vec<_> = (0..count).map(&mut stack).collect();
            let part = |a: usize, b: usize, known: usize| {
                let shared = stacks[a]
                    .iter()
                    .zip(&stacks[b])
                    .take_while(|(a, b)| a == b)
                    .count();
                assert!(known <= shared);
                (
                    shared,
                    [a, b].map(|index| stacks[index].get(shared).copied().unwrap_or(0)),
                )
            };
            let order = sorted(count, &part);
            let mut expected = Vec::from_iter(0..count);
            expected.sort_by_key(|&index| &stacks[index]);
            assert_eq!(
                Vec::from_iter(order.iter().map(|stack| stack.index as usize)),
                expected
            );
            assert!(order.windows(2).all(|pair| pair[1].shared as usize
                == part(pair[0].index as usize, pair[1].index as usize, 0).0));
        }
    }
}
