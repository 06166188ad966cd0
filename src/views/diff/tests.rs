use serde_json::{Value, json};

use crate::analysis::upload::Upload;
use crate::analysis::{self, Analysis, Extras, Options, Progress};
use crate::profile::tests::profile;
use crate::program::testing::{Random, Run, Shape, Source};
use crate::replay::Outcome;
use crate::views::{DiffQuery, HeapViews};

/// From stacks with their coldness and bytes.
fn job(contexts: &[(&str, bool, u64)]) -> HeapViews {
    let upload = Upload {
        profile: Some(profile(contexts)),
        ..Upload::default()
    };
    let extras = Extras {
        other_planner: false,
        graphs: false,
    };
    match analysis::analyze(upload, &Options::default(), extras, &Progress::silent()) {
        Ok((Analysis::Heap(heap), _)) => HeapViews::new(*heap),
        _ => panic!("it is a heap profile"),
    }
}

fn diff(old: &HeapViews, new: &HeapViews) -> Value {
    json!(old.diff(new, &DiffQuery::default()).unwrap())
}

#[test]
fn an_old_plan_is_replayed_on_allocations_that_now_have_one_type() {
    let old = job(&[
        ("make:1 main:1", true, 64),
        ("make:1 main:2", false, 8),
        ("keep:1 main:3", true, 4),
    ]);
    let cases = [
        (
            "turned hot",
            [("make:1 main:1", false, 64), ("make:1 main:2", false, 8)],
            [0, 64],
        ),
        (
            "turned cold",
            [("make:1 main:1", true, 64), ("make:1 main:2", true, 8)],
            [64, 0],
        ),
        (
            "a new caller",
            [("make:1 main:1", true, 64), ("make:1 main:9", false, 8)],
            [64, 0],
        ),
        (
            "was cold without cloning",
            [("keep:1 main:3", false, 4), ("keep:1 main:9", false, 2)],
            [0, 6],
        ),
        (
            "still cold without cloning",
            [("keep:1 main:3", true, 4), ("keep:1 main:9", true, 2)],
            [6, 0],
        ),
    ];
    for (name, contexts, expected) in cases {
        let replayed = &diff(&old, &job(&contexts))["replayed"];
        assert_eq!(
            [&replayed["hinted_bytes"], &replayed["wrongly_cold_bytes"]],
            expected.map(Value::from).each_ref(),
            "{name}"
        );
    }
}

#[test]
fn bytes_that_are_cold_without_cloning_count_on_both_sides() {
    let contexts = |all_cold| {
        job(&[
            ("make:1 main:1", true, 40),
            ("make:1 main:2", all_cold, 50),
            ("keep:1 main:3", all_cold, 9),
        ])
    };
    let diff = diff(&contexts(false), &contexts(true));
    let hinted = ["before", "after", "replayed"].map(|side| diff[side]["hinted_bytes"].clone());
    assert_eq!(hinted, [40, 99, 40]);
    assert_eq!(diff["replayed"]["ceiling_bytes"], 99);
}

#[test]
fn an_added_line_changes_nothing() {
    let shifted = |main: u32, make: u32, second_is_cold: bool| {
        let stack = |line: u32| format!("make:{} main:{}", 1 + make, line + main);
        job(&[
            (&stack(1), true, 64),
            (&stack(2), second_is_cold, 8),
            (&stack(3), false, 2),
        ])
    };
    let old = shifted(0, 0, true);
    // With one line more, each call of `main` is where its neighbour was.
    for (main, make) in [(1, 0), (0, 1), (7, 2)] {
        assert_eq!(diff(&old, &shifted(main, make, true)), diff(&old, &old));
        let changed = diff(&old, &shifted(main, make, false));
        assert_eq!(changed["changed_type"]["amount"], 8);
        assert_eq!(changed["replayed"]["hinted_bytes"], 64);
        assert_eq!(changed["replayed"]["wrongly_cold_bytes"], 8);
    }
}

#[test]
fn only_jobs_that_share_their_frames_are_related() {
    let old = job(&[
        ("new:1+make:1 main:1", true, 64),
        ("new:1+make:1 main:2", false, 8),
    ]);
    let stranger = job(&[
        ("new:1+parse:1 main:1", true, 64),
        ("new:1+parse:1 main:7", false, 8),
    ]);
    assert_eq!(
        diff(&old, &old)["overlap"],
        json!({"bytes": 72, "known_bytes": 72, "related": true})
    );
    assert_eq!(
        diff(&old, &stranger)["overlap"],
        json!({"bytes": 72, "known_bytes": 0, "related": false})
    );
}

fn stack(source: &Source, run: &Run) -> String {
    let mut stack = format!("{}:{}", run.function, 1000 + run.allocation);
    for &site in run.calls.iter().rev() {
        stack += &format!(" {}:{site}", source.sites[site].caller);
    }
    stack
}

#[test]
fn every_hinted_context_that_turns_hot_is_wrongly_cold() {
    let mut found = 0;
    for seed in 0..100 {
        let shape = Shape {
            functions: 2 + seed as usize % 6,
            runs: 12,
            oddities: false,
            cycles: seed % 2 == 0,
        };
        let source = Source::random(seed, shape);
        let mut stacks: Vec<_> = source
            .runs
            .iter()
            .map(|run| (stack(&source, run), run.cold))
            .collect();
        stacks.sort();
        stacks.dedup_by(|a, b| a.0 == b.0);
        // Each context has a bit of its own, so a sum of bytes is a set of contexts.
        let old: Vec<_> = stacks
            .iter()
            .enumerate()
            .map(|(bit, (stack, cold))| (&**stack, *cold, 1 << bit))
            .collect();

        let mut random = Random(seed);
        let percent_turned = [30, 100][random.below(2)];
        let mut new = old.clone();
        let mut hot = 0;
        for (_, cold, bytes) in &mut new {
            *cold &= !random.chance(percent_turned);
            hot += if *cold { 0 } else { *bytes };
        }
        let old = job(&old);
        let hinted = old
            .ledger()
            .bytes(|outcome| outcome.is_cold() && !outcome.is_miss());
        assert_eq!(
            old.ledger()
                .bytes(|outcome| outcome == Outcome::WronglyCold),
            0
        );
        assert_eq!(
            diff(&old, &job(&new))["replayed"]["wrongly_cold_bytes"],
            hinted & hot,
            "seed {seed}"
        );
        found += (hinted & hot).count_ones();
    }
    assert!(found > 100, "{found}");
}
