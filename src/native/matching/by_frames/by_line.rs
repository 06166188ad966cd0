//! Finds the calls of a profile that clang made in GCC's code of the same source.
//!
//! The two agree on a call's line, but not on its column, nor always on the function's first line, from which
//! a frame counts. GCC takes the line of `Table::` below, and clang that of `grow`:
//!
//! ```text
//! void Table::                clang    GCC
//! grow() {
//!   log(); reserve(2);        1:10     2:17
//! ```
//!
//! So each call is looked for on its line, by its callee, after the shift of lines that fits best.

use crate::profile::alignment::{Call, Function, Place, Verdict, fit};

/// How many lines earlier GCC's function may start.
pub const MOST_SHIFT: i32 = 3;

/// `None` unless most calls are on their lines, since then the source may have changed.
pub fn align(function: &Function) -> Option<Vec<Verdict>> {
    let named_on_line = |shift: &i32| {
        let is_named = |call: &&Call| {
            let mut linked = on_line(function.linked, call.place.line + shift).iter();
            linked.any(|linked| fit(call, linked) == Some(true))
        };
        function.profiled.iter().filter(is_named).count()
    };
    // The last of several best ones is taken, which is the smallest.
    let shift = (0..=MOST_SHIFT).rev().max_by_key(named_on_line)?;

    let fits = |call: &Call| {
        let mut linked = on_line(function.linked, call.place.line + shift).iter();
        linked.any(|linked| fit(call, linked).is_some())
    };
    if !function.profiled.iter().any(fits) {
        return None;
    }

    let mut verdicts = Vec::with_capacity(function.profiled.len());
    for profiled in function
        .profiled
        .chunk_by(|a, b| a.place.line == b.place.line)
    {
        let linked = on_line(function.linked, profiled[0].place.line + shift);
        verdicts.extend((0..profiled.len()).map(|rank| find(rank, profiled, linked)));
    }
    let gone = verdicts
        .iter()
        .filter(|&&verdict| verdict == Verdict::Gone)
        .count();
    if 2 * gone > verdicts.len() {
        return None;
    }
    // In a statement of several lines, the compilers may choose different ones.
    if gone > 0 {
        for (verdict, by_order) in verdicts
            .iter_mut()
            .zip(function.by_order().unwrap_or_default())
        {
            if *verdict == Verdict::Gone {
                *verdict = by_order;
            }
        }
    }
    Some(verdicts)
}

fn on_line(calls: &[Call], line: i32) -> &[Call] {
    let rest = &calls[calls.partition_point(|call| call.place.line < line)..];
    &rest[..rest.partition_point(|call| call.place.line == line)]
}

/// For the call with this rank among those of one line. Calls of one callee pair up in their order.
fn find(rank: usize, profiled: &[Call], linked: &[Call]) -> Verdict {
    let call = &profiled[rank];
    let likeness = |linked: &Call| match fit(call, linked) {
        Some(true) => Some(2),
        Some(false) => Some(1),
        None => linked.may_hide_callee.then_some(0),
    };
    let Some(best) = linked.iter().filter_map(likeness).max() else {
        return Verdict::Gone;
    };
    let partners: Vec<&Call> = linked
        .iter()
        .filter(|it| likeness(it) == Some(best))
        .collect();
    let alike = |calls: &[Call]| {
        calls
            .iter()
            .filter(|other| other.callees == call.callees)
            .count()
    };
    Verdict::At(match partners[..] {
        [only] => only.place,
        _ if partners.len() == alike(profiled) => partners[alike(&profiled[..rank])].place,
        // Without a column it fits them all.
        _ => Place {
            column: 0,
            ..partners[0].place
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::guid;
    use crate::profile::alignment::tests::calls;

    /// As `calls` takes them, but `+` joins the calls of one line.
    fn lines(text: &str) -> Vec<Call> {
        let mut all = Vec::new();
        for (line, words) in (1..).zip(text.split(' ')) {
            for mut call in calls(&words.replace('+', " ")) {
                call.place.line = line;
                all.push(call);
            }
        }
        all
    }

    #[test]
    fn a_call_is_found_on_its_line() {
        for (name, profiled, linked, expected) in [
            ("the example", "reserve@10", "- log@6+reserve@17", "2:17"),
            ("one of two calls of a callee", "- a@3", "a@4 a@4", "2:4"),
            ("two on one line", "a@3+a@9", "a@4+a@10", "1:4 1:10"),
            ("one of two on a line", "a@9", "a@4+a@10", "1:0"),
            (
                "a statement of two lines",
                "a b c",
                "a@4 b@4 - c@4",
                "1:4 2:4 4:4",
            ),
            ("other source", "a b", "- - - - - a b", "changed"),
        ] {
            let function = Function {
                name: guid("self"),
                profiled: &lines(profiled),
                linked: &lines(linked),
                merged: None,
            };
            let word = |verdict| match verdict {
                Verdict::At(Place { line, column }) => format!("{line}:{column}"),
                other => format!("{other:?}"),
            };
            let found = align(&function)
                .map(|verdicts| Vec::from_iter(verdicts.into_iter().map(word)).join(" "));
            assert_eq!(found.as_deref().unwrap_or("changed"), expected, "{name}");
        }
    }
}
