//! What a report says beside its figures.

use super::*;
use crate::analysis::options::ColdOriginals;
use crate::replay::Outcome;

const PLAIN: Extras = Extras {
    other_planner: false,
    graphs: false,
};

#[test]
fn a_cold_original_is_warned_of_and_can_be_forbidden() {
    let program = spelt("main?>make cold; main>make notcold; main#2>make cold");
    for options in [classic(), fold()] {
        let (_, findings) = analyze_with(&program, &options, PLAIN);
        let [warning] = &findings.warnings[..] else {
            panic!("{:?}", findings.warnings)
        };
        assert!(
            warning.code == "cold_originals" && warning.message.contains("make ("),
            "{warning:?}"
        );
    }
    let forbid = Options {
        cold_originals: ColdOriginals::Forbid,
        ..fold()
    };
    let (heap, findings) = analyze_with(&program, &forbid, PLAIN);
    let lines = heap.ledger().lines();
    let outcomes: Vec<_> = lines
        .iter()
        .map(|line| (line.outcome, line.contexts))
        .collect();
    assert_eq!(outcomes, [(Outcome::Hinted, 1), (Outcome::ColdOriginal, 1)]);
    assert_eq!(findings.warnings, []);
    assert!(
        program
            .allocations
            .ids()
            .all(|allocation| !heap.plan.hint(allocation, 0).is_cold())
    );
}

#[test]
fn a_root_that_calls_a_clone_is_no_cold_original() {
    let (_, findings) = analyze_with(
        &spelt("main>make cold; main#2>make notcold"),
        &fold(),
        PLAIN,
    );
    assert_eq!(findings.warnings, []);
}

#[test]
fn no_remedy_names_a_setting_that_is_set() {
    let cases = [
        (fold(), "partition planner"),
        (fold(), "raise max_clones"),
        (fold(), "min_cold_percent to 100"),
        (
            Options {
                min_cold_percent: 0.0,
                ..fold()
            },
            "lower min_cold_percent",
        ),
        (
            Options {
                tail_call_depth: 64,
                ..fold()
            },
            "raise tail_call_depth",
        ),
    ];
    for (options, needless) in cases {
        let (heap, _) = analyze(&spelt("main>make cold"), &options);
        let mut remedies = Outcome::all().filter_map(|outcome| heap.remedy(outcome));
        assert_eq!(remedies.find(|remedy| remedy.contains(needless)), None);
    }
}

#[test]
fn by_default_only_an_original_that_has_notcold_callers_stays_notcold() {
    let mixed_enough = Options {
        min_cold_percent: 50.0,
        ..Options::default()
    };
    for (runs, options, hinted) in [
        (
            "main>load?>make cold 100; main>serve>make notcold 1",
            Options::default(),
            0,
        ),
        (
            "main>make cold 60; main>make notcold 40; main#2>make notcold 900",
            mixed_enough,
            60,
        ),
    ] {
        assert_eq!(
            analyze(&spelt(runs), &options).1.hinted_bytes,
            hinted,
            "{runs}"
        );
    }
}
