//! Compares the partition planner's clones with the fewest that any plan needs, found by trying all.

use super::*;
use crate::hash::Map;
use crate::program::testing::Shape;

#[derive(Default)]
struct Search<'a> {
    clones: Map<&'a str, usize>,
    targets: Map<(usize, usize), usize>,
    hints: Map<(&'a str, usize, usize), bool>,
}

impl<'a> Search<'a> {
    /// Whether the runs from `runs[0]`'s call `step` on can all get their hints with `spare` more clones.
    fn fits(
        &mut self,
        source: &'a Source,
        runs: &[(usize, bool)],
        step: usize,
        version: usize,
        spare: u64,
    ) -> bool {
        let Some(&(place, cold)) = runs.first() else {
            return true;
        };
        let run = &source.runs[place];
        let Some(&site) = run.calls.get(step) else {
            let key = (&*run.function, run.allocation, version);
            if let Some(&hint) = self.hints.get(&key) {
                return hint == cold && self.fits(source, &runs[1..], 0, 0, spare);
            }
            self.hints.insert(key, cold);
            return self.fits(source, &runs[1..], 0, 0, spare) || self.hints.remove(&key).is_none();
        };
        if let Some(&target) = self.targets.get(&(site, version)) {
            return self.fits(source, runs, step + 1, target, spare);
        }
        let callee = &*source.sites[site].callee;
        let clones = *self.clones.entry(callee).or_default();
        let found = (0..=clones + usize::from(spare > 0)).any(|target| {
            self.targets.insert((site, version), target);
            self.clones.insert(callee, clones.max(target));
            self.fits(
                source,
                runs,
                step + 1,
                target,
                spare - u64::from(target > clones),
            )
        });
        self.targets.remove(&(site, version));
        self.clones.insert(callee, clones);
        found
    }
}

/// `cargo test fewest_clones -- --nocapture` prints the figures in docs/planners.md.
#[test]
fn unrolling_is_near_the_minimum_on_tiny_programs() {
    let mut programs = 0;
    let mut minimal = 0;
    let mut ours = 0;
    let mut fewest = 0;
    for seed in 0..500 {
        let source = Source::random(
            seed,
            Shape {
                functions: 3 + seed as usize % 3,
                runs: 8,
                oddities: false,
                cycles: seed % 2 == 0,
            },
        );
        let (program, origins) = source.compile();
        let (heap, score) = analyze(&program, &unroll());
        let wanted = heap
            .outcomes
            .rows()
            .iter()
            .zip(origins)
            .filter(|(outcome, _)| !outcome.is_miss());
        let runs: Vec<_> = wanted
            .map(|(outcome, place)| (place, outcome.is_cold()))
            .collect();
        let least = (0..=score.function_clones)
            .find(|&spare| Search::default().fits(&source, &runs, 0, 0, spare));
        let least =
            least.unwrap_or_else(|| panic!("seed {seed}: the planner's own plan is one that fits"));
        if least > 0 {
            programs += 1;
            minimal += u64::from(least == score.function_clones);
            ours += score.function_clones;
            fewest += least;
        }
    }
    println!(
        "minimal on {minimal} of {programs} programs that need clones; {ours} clones against {fewest}"
    );
    assert!(programs > 100 && ours * 100 <= fewest * 150);
}
