//! Compares a site's frames with a context's where the two builds have optimized differently.
//!
//! ```text
//!                       context                 site
//! merged calls          make:2  add:7  main:4   add:line 0  main:4     the merge drops the inner frames too
//! merged when profiled  add:line 0  main:4      make:2  add:7  main:4
//! recursion, now a loop walk:2  walk:5  main:4  walk:2  main:4
//! a missing tail call   make:2  main:4          make:2  add:7  main:4
//! ```
//!
//! Each such liberty has a penalty, so that the search can prefer the sites that need fewest.

use super::spelling::{ContextFrame, SiteFrame};

/// No call is looked for further out than this many frames.
pub const WINDOW: usize = 32;

/// For a merged frame, and again for each frame that it stands for beyond the first.
const MERGED_PENALTY: u32 = 1;
/// For frames that tail calls left out.
pub const TAIL_CALL_PENALTY: u32 = 2;
/// For each frame of a loop. It is the highest, since merged recursive calls look like a loop too.
pub const LOOP_PENALTY: u32 = 3;

pub struct Comparison {
    /// The first frame of the context that the site leaves unexplained.
    pub end: usize,
    pub penalty: u32,
}

/// Whether the site can be the call that the context has at `start`.
pub fn compare(site: &[SiteFrame], stack: &[ContextFrame], start: usize) -> Option<Comparison> {
    let mut end = start;
    let mut penalty = 0;
    let mut rest = site;
    while let (Some(frame), Some(next)) = (rest.first(), stack.get(end)) {
        if frame.position == next.position {
            end += 1;
            rest = &rest[1..];
        } else if let Some(count) = frames_covered(frame, &stack[end..]) {
            penalty += MERGED_PENALTY * count as u32;
            end += count;
            rest = &rest[1..];
        } else if let Some(count) = frames_covering(next, rest) {
            penalty += MERGED_PENALTY * count as u32;
            end += 1;
            rest = &rest[count..];
        } else if let Some(count) = cycle_length(stack, end).filter(|_| end > start) {
            penalty += LOOP_PENALTY * count as u32;
            end += count;
        } else if frame.may_be_missing && (end == 0 || !stack[end - 1].inlined) {
            penalty += TAIL_CALL_PENALTY;
            rest = &rest[1..];
        } else {
            return None;
        }
    }
    (end > start).then_some(Comparison { end, penalty })
}

/// How many frames of the context a merged frame of the site stands for.
fn frames_covered(frame: &SiteFrame, stack: &[ContextFrame]) -> Option<usize> {
    if !frame.is_merged() {
        return None;
    }
    let mut window = stack.iter().take(WINDOW);
    Some(1 + window.position(|other| frame.is_compatible(other.position))?)
}

/// How many frames of the site a merged frame of the context stands for.
fn frames_covering(merged: &ContextFrame, site: &[SiteFrame]) -> Option<usize> {
    let position = merged.position;
    let is_covered = |frame: &SiteFrame| {
        let is_merged = position.column == 0 || position.line_offset == frame.offset_of_line_0;
        is_merged && frame.is_compatible(position)
    };
    Some(1 + site.iter().position(is_covered)?)
}

/// How many frames from `start` on lead back into the function of the frame before it.
pub fn cycle_length(stack: &[ContextFrame], start: usize) -> Option<usize> {
    let function = stack[start.checked_sub(1)?].position.function;
    let mut window = stack[start..].iter().take(WINDOW);
    Some(1 + window.position(|frame| frame.position.function == function)?)
}
