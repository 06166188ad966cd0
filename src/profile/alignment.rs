//! Aligns the calls that a profile has in one function with those that the target has there.
//! In a diff, a later profile stands for the target.
//!
//! A frame is a line offset and a column, so any edit above a call or to its left moves it. The order of the
//! calls and their callees mostly stay. Here a call of `log` and a second one of `send` were added:
//!
//! ```text
//! profile            target
//! 1: open ─────┐     1: log
//! 2: read ───┐ └───► 2: open
//! 3: send    └─────► 3: read
//!                    4: send     either may be the profile's,
//!                    5: send     so neither is taken
//! ```
//!
//! An alignment pairs calls in order. Its score counts the pairs, and favours those that name their callee
//! or keep their column. A pair is taken only if every best alignment has it, because a wrong guess would
//! hint hot memory. A call between two such pairs that moved by as many lines has moved with them.
//!
//! The two builds also differ where nothing was edited: the optimizer merges, inlines and removes calls. So
//! a function is aligned only if that finds calls which are not where the profile has them.

use smallvec::SmallVec;

use crate::hash::Guid;

/// A function with more pairs of calls than this is not aligned.
const MOST_PAIRS: usize = 1 << 22;

const PAIR_SCORE: u32 = 4;
const NAMED_CALLEE_SCORE: u32 = 2;
const SAME_COLUMN_SCORE: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Callee {
    Named(Guid),
    /// In a profile, any call that is the innermost frame of a stack.
    Allocator,
    /// Only a target has these two.
    Library,
    Pointer,
}

/// A place in a function's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub line: i32,
    pub column: u32,
}

#[derive(Debug, Default)]
pub struct Call {
    pub place: Place,
    /// A macro or a template can give one place several.
    pub callees: SmallVec<[Callee; 2]>,
    /// In a target: the profile may name another callee, because of tail calls or a callback.
    pub may_hide_callee: bool,
}

impl Call {
    pub fn add_callee(&mut self, callee: Callee) {
        if !self.callees.contains(&callee) {
            self.callees.push(callee);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    At(Place),
    /// It is one of several calls, or cannot be told from another of the profile's.
    Ambiguous,
    Gone,
}

/// A function's calls. Both lists are sorted by place.
pub struct Function<'a> {
    pub name: Guid,
    pub profiled: &'a [Call],
    pub linked: &'a [Call],
    /// Stands for the target's calls that have lost their line.
    pub merged: Option<&'a Call>,
}

/// `None` unless the two can be one call. Otherwise, whether the target names the profile's callee.
pub fn fit(profiled: &Call, linked: &Call) -> Option<bool> {
    let has = |callee| linked.callees.contains(&callee);
    if profiled.callees.iter().any(|&callee| has(callee)) {
        return Some(true);
    }
    let may_fit = |&callee: &Callee| match callee {
        Callee::Allocator => has(Callee::Library),
        _ => has(Callee::Pointer),
    };
    profiled.callees.iter().any(may_fit).then_some(false)
}

impl Function<'_> {
    /// A verdict for each of the profile's calls, or `None` if the function shows no edit.
    pub fn align(&self) -> Option<Vec<Verdict>> {
        let missing: Vec<&Call> = self
            .profiled
            .iter()
            .filter(|call| !self.is_in_place(call))
            .collect();
        let in_place = self.profiled.len() - missing.len();
        // The optimizer turns recursion into loops.
        let is_recursive = |call: &&Call| call.callees[..] == [Callee::Named(self.name)];
        if missing.is_empty() || (in_place > 0 && missing.iter().all(is_recursive)) {
            return None;
        }
        let mut verdicts = self.by_order()?;
        let found = verdicts
            .iter()
            .filter(|&&verdict| verdict != Verdict::Gone)
            .count();
        let keeps_column = |(call, verdict): (&Call, &Verdict)| match verdict {
            Verdict::At(place) => {
                place.line != call.place.line && place.column == call.place.column
            }
            _ => false,
        };
        let is_edited = match found.saturating_sub(in_place) {
            0 => false,
            // One call may be missing because it was merged.
            1 => self.merged.is_none() || self.profiled.iter().zip(&verdicts).any(keeps_column),
            _ => true,
        };
        self.move_with_neighbours(&mut verdicts);
        is_edited.then_some(verdicts)
    }

    fn is_in_place(&self, call: &Call) -> bool {
        let Place { line, column } = call.place;
        let start = self
            .linked
            .partition_point(|linked| linked.place.line < line);
        let mut on_line = self.linked[start..]
            .iter()
            .take_while(|linked| linked.place.line == line);
        let is_it = |linked: &Call| {
            let columns = [linked.place.column, column];
            (columns[0] == columns[1] || columns.contains(&0))
                && (linked.may_hide_callee || fit(call, linked).is_some())
        };
        on_line.any(is_it)
            || self
                .merged
                .is_some_and(|merged| fit(call, merged) == Some(true))
    }

    /// After a new indentation, equal columns are chance.
    fn trusts_columns(&self) -> bool {
        let has_twin = |call: &&Call| {
            let mut linked = self.linked.iter();
            linked.any(|linked| {
                linked.place.column == call.place.column && fit(call, linked).is_some()
            })
        };
        2 * self.profiled.iter().filter(has_twin).count() > self.profiled.len()
    }

    /// Pairs the calls by their order alone. `None` if there are too many.
    pub fn by_order(&self) -> Option<Vec<Verdict>> {
        (self.profiled.len() * self.linked.len() <= MOST_PAIRS).then(|| self.verdicts())
    }

    fn verdicts(&self) -> Vec<Verdict> {
        let (rows, columns) = (self.profiled.len(), self.linked.len());
        let trusts_columns = self.trusts_columns();
        let score = |row: usize, column: usize| {
            let (profiled, linked) = (&self.profiled[row], &self.linked[column]);
            let is_named = fit(profiled, linked)?;
            let keeps_column = trusts_columns && profiled.place.column == linked.place.column;
            Some(
                PAIR_SCORE
                    + NAMED_CALLEE_SCORE * u32::from(is_named)
                    + SAME_COLUMN_SCORE * u32::from(keeps_column),
            )
        };
        let of_starts = best_scores(rows, columns, score);
        let of_ends = best_scores(rows, columns, |row, column| {
            score(rows - 1 - row, columns - 1 - column)
        });
        let best = of_starts[rows][columns];

        let verdict = |row: usize| {
            let (before, after) = (&of_starts[row], &of_ends[rows - 1 - row]);
            let is_in_a_best = |&column: &usize| {
                score(row, column)
                    .is_some_and(|pair| before[column] + pair + after[columns - 1 - column] == best)
            };
            let partners: Vec<usize> = (0..columns).filter(is_in_a_best).collect();
            let can_be_left_out =
                (0..=columns).any(|cut| before[cut] + after[columns - cut] == best);
            match partners[..] {
                [] => Verdict::Gone,
                [only] if !can_be_left_out => Verdict::At(self.linked[only].place),
                _ => Verdict::Ambiguous,
            }
        };
        (0..rows).map(verdict).collect()
    }

    /// The function's first line counts as a pair that has not moved.
    fn move_with_neighbours(&self, verdicts: &mut [Verdict]) {
        let mut last_shift = Some(0);
        let mut gap_start = 0;
        for (index, call) in self.profiled.iter().enumerate() {
            let Verdict::At(place) = verdicts[index] else {
                continue;
            };
            let shift = (place.column == call.place.column).then_some(place.line - call.place.line);
            if let Some(lines) = shift.filter(|_| shift == last_shift) {
                let between = self.profiled[gap_start..index].iter();
                for (call, verdict) in between.zip(&mut verdicts[gap_start..index]) {
                    let mut moved = call.place;
                    moved.line += lines;
                    *verdict = Verdict::At(moved);
                }
            }
            last_shift = shift;
            gap_start = index + 1;
        }
    }
}

/// At `[rows][columns]`, the best score of an alignment of that many first calls of each list.
fn best_scores(
    rows: usize,
    columns: usize,
    score: impl Fn(usize, usize) -> Option<u32>,
) -> Vec<Vec<u32>> {
    let mut best = vec![vec![0; columns + 1]; rows + 1];
    for row in 0..rows {
        for column in 0..columns {
            let paired = score(row, column).map_or(0, |pair| best[row][column] + pair);
            let unpaired = best[row][column + 1].max(best[row + 1][column]);
            best[row + 1][column + 1] = paired.max(unpaired);
        }
    }
    best
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::hash::guid;

    /// A word for each line from 1 on: a callee, `*` for a pointer or `-` for no call. `f@7` is in column 7.
    pub fn calls(text: &str) -> Vec<Call> {
        let lines = (1..).zip(text.split(' ')).filter(|&(_, word)| word != "-");
        let call = |(line, word): (i32, &str)| {
            let (name, column) = word.split_once('@').unwrap_or((word, "3"));
            let callee = if name == "*" {
                Callee::Pointer
            } else {
                Callee::Named(guid(name))
            };
            Call {
                place: Place {
                    line,
                    column: column.parse().unwrap(),
                },
                callees: [callee].into_iter().collect(),
                may_hide_callee: false,
            }
        };
        lines.map(call).collect()
    }

    /// Each call's new line, `?` if it is ambiguous or `x` if it is gone.
    fn aligned(profiled: &str, linked: &str, merged: Option<&str>) -> String {
        let merged = merged.map(calls);
        let function = Function {
            name: guid("self"),
            profiled: &calls(profiled),
            linked: &calls(linked),
            merged: merged.as_ref().map(|calls| &calls[0]),
        };
        let Some(verdicts) = function.align() else {
            return "unedited".into();
        };
        let word = |verdict: Verdict| match verdict {
            Verdict::At(place) => place.line.to_string(),
            Verdict::Ambiguous => "?".into(),
            Verdict::Gone => "x".into(),
        };
        Vec::from_iter(verdicts.into_iter().map(word)).join(" ")
    }

    #[test]
    fn only_what_every_best_alignment_has_is_taken() {
        #[rustfmt::skip]
        let cases = [
            ("the example", "open read send", "log open read send send", None, "2 3 ?"),
            ("calls that the profile lacks", "a - b", "a c b d", None, "unedited"),
            ("a call that the optimizer removed", "a b c", "a - c", None, "unedited"),
            ("recursion that became a loop", "a self self", "a self -", None, "unedited"),
            ("recursion that moved", "a self", "- a self", None, "2 3"),
            ("a call that was merged", "a b", "a - b", Some("b"), "unedited"),
            ("a merge that dropped the callee", "a b", "a - b@9", Some("new"), "unedited"),
            ("a new indentation", "a a b", "- a@5 a@5 b@5", None, "2 3 4"),
            ("onto another call's old place", "a b", "c a b", None, "2 3"),
            ("one of two equal calls was removed", "a a", "- - a", None, "? ?"),
            ("a third equal call was added", "a a", "- - a a a", None, "? ?"),
            ("columns tell equal calls apart", "a@7 a@9", "- - a a@7 a@9", None, "4 5"),
            ("but not after a new indentation", "a@7 a@9", "- - a@9 a@11 a@13", None, "? ?"),
            ("two calls changed places", "a b", "- - b a", None, "? ?"),
            ("a call was removed", "a b c", "- - a c", None, "3 x 4"),
            ("a pointer fits any callee", "a b", "- - * b", None, "3 4"),
            ("a name fits better", "a", "- * a", None, "3"),
            ("between two that moved alike", "a b - c", "- a b b c", None, "2 3 5"),
            ("between two that did not", "a b - c", "- a b b - c", None, "2 ? 6"),
        ];
        for (name, profiled, linked, merged, expected) in cases {
            assert_eq!(aligned(profiled, linked, merged), expected, "{name}");
        }
    }
}
