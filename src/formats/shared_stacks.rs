//! The array in which both indexed profiles and ThinLTO summaries keep stacks that share their outer frames.

/// Visits the frames of the stack that starts `at` a word, innermost first. A stack is its length and then its
/// frames, where a negative word jumps forward. Gives `None` if it leads outside the array or `visit` refuses a frame.
#[inline]
pub fn walk(
    word: impl Fn(usize) -> Option<i32>,
    mut at: usize,
    mut visit: impl FnMut(usize) -> Option<()>,
) -> Option<()> {
    for _ in 0..u32::try_from(word(at)?).ok()? {
        at += 1;
        let mut frame = word(at)?;
        if frame < 0 {
            at += frame.unsigned_abs() as usize;
            frame = word(at)?;
        }
        visit(usize::try_from(frame).ok()?)?;
    }
    Some(())
}
