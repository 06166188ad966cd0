//! Folded stacks, for flame graphs.
//!
//! Each line is a stack, outermost function first, and its bytes. A last frame says what became of them.

use std::io::{self, BufWriter, Write};

use crate::arena::Arena;
use crate::demangle::short_name;
use crate::hash::Map;
use crate::profile::{Profile, SampleId, Shares};

const OUTCOMES: [&str; 4] = ["[cold, hinted]", "[cold, missed]", "[runtime]", "[notcold]"];
/// Stands for a stack in which no address could be symbolized.
pub(super) const NO_FRAMES: &str = "[unknown]";

pub fn write(
    profile: &Profile,
    shares: &Arena<SampleId, Shares>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut names = Map::default();
    for location in profile.locations.rows() {
        names.entry(location.function).or_insert_with(|| {
            match profile.symbols.get(&location.function) {
                // The format has no way to quote its separators.
                Some(symbol) => short_name(&symbol.name)
                    .replace(|letter: char| letter == ';' || letter.is_control(), "_"),
                None => format!("{:#x}", location.function),
            }
        });
    }
    let names: Arena<_, _> = profile
        .locations
        .rows()
        .iter()
        .map(|location| names[&location.function].as_str())
        .collect();
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let mut line = String::new();
    for (sample, stack) in profile.stacks.iter() {
        line.clear();
        let frames = stack
            .iter()
            .rev()
            .map(|&frame| names[frame])
            .chain(stack.is_empty().then_some(NO_FRAMES));
        for name in frames {
            line.extend([name, ";"]);
        }
        let Shares {
            all,
            cold,
            hinted,
            runtime,
        } = shares[sample];
        let sizes = [
            hinted,
            cold.saturating_sub(hinted),
            runtime,
            all.saturating_sub(cold + runtime),
        ];
        for (outcome, bytes) in OUTCOMES.iter().zip(sizes).filter(|&(_, bytes)| bytes > 0) {
            writeln!(out, "{line}{outcome} {bytes}")?;
        }
    }
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::tests::profile;

    #[test]
    fn lines_split_each_stack_by_outcome_and_names_stay_in_their_frame() {
        let profile = profile(&[("_Z4leafi:1+a;b:2 main:3", true, 100)]);
        let mut out = Vec::new();
        write(
            &profile,
            &vec![Shares {
                all: 100,
                cold: 100,
                hinted: 60,
                runtime: 0,
            }]
            .into(),
            &mut out,
        )
        .unwrap();
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "main;a_b;leaf;[cold, hinted] 60\nmain;a_b;leaf;[cold, missed] 40\n"
        );
    }
}
