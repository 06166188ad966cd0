//! Which cold chains some plan could hint without hinting a notcold one.

use super::HopId;
use crate::profile::AllocType;

#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub hops: &'a [HopId],
    pub open: bool,
    pub alloc_type: AllocType,
}

/// Calls `separable` with the index of each cold route that no notcold one shares.
///
/// The `count` routes lead to one allocation and are in the order of [`super::Chains`].
pub fn find_separable<'a>(
    count: usize,
    route: impl Fn(usize) -> Route<'a>,
    mut separable: impl FnMut(usize),
) {
    let mut open_notcold: Option<&[HopId]> = None;
    let mut latest_notcold: Option<&[HopId]> = None;
    let mut next_notcold = 0;
    for index in 0..count {
        let Route {
            hops,
            open,
            alloc_type,
        } = route(index);
        open_notcold = open_notcold.filter(|prefix| hops.starts_with(prefix));
        if !alloc_type.is_cold() {
            open_notcold = open_notcold.or(open.then_some(hops));
            latest_notcold = Some(hops);
        } else if open_notcold.is_none() {
            let shared = if open {
                next_notcold = (next_notcold.max(index)..count)
                    .find(|&later| !route(later).alloc_type.is_cold())
                    .unwrap_or(count);
                next_notcold < count && route(next_notcold).hops.starts_with(hops)
            } else {
                latest_notcold == Some(hops)
            };
            if !shared {
                separable(index);
            }
        }
    }
}
