//! A sweep's points, held against reruns.

use super::*;
use crate::analysis::tests::{classic, unroll};
use crate::profile::Profile;
use crate::profile::tests::profile;
use crate::program::testing::Random;
use crate::replay::Outcome;

const LIFETIMES: u64 = 6;

/// With recursion, indirect calls, stacks that are cut short, and calls that are inlined only in some places.
fn random_profile(seed: u64) -> Profile {
    let mut random = Random(seed);
    let functions = 3 + random.below(5);
    let callees = Vec::from_iter((0..3 * functions).map(|_| random.below(functions)));
    let mut stacks = std::collections::BTreeSet::new();
    for _ in 0..4 + random.below(40) {
        let mut frames = Vec::new();
        let mut function = random.below(2);
        for _ in 0..random.below(6) {
            let call = random.below(3);
            frames.push(format!("f{function}:{call}"));
            function = callees[3 * function + call];
            if call == 2 && random.chance(10) {
                function = random.below(functions);
            }
        }
        let mut stack = format!("f{function}:{}", 3 + random.below(2));
        let cut = if random.chance(25) {
            random.below(4)
        } else {
            0
        };
        for frame in frames.iter().skip(cut).rev() {
            stack.push(if random.chance(15) { '+' } else { ' ' });
            stack += frame;
        }
        stacks.insert(stack);
    }
    let rows = stacks
        .iter()
        .map(|stack| (stack.as_str(), true, 1 + random.below(999) as u64));
    let mut profile = profile(&Vec::from_iter(rows));
    for sample in profile.samples.rows_mut() {
        sample.counters.lifetime_ms = 1000 * random.below(LIFETIMES as usize) as u64;
    }
    if random.chance(50) {
        let mut function = || crate::hash::guid(format!("f{}", random.below(functions)));
        profile.tail_calls = Vec::from_iter((0..3).map(|_| (function(), function())));
        profile.tail_calls.sort_unstable();
    }
    profile
}

fn run(profile: &Profile, options: &Options, lifetime: f64) -> (HeapViews, Score) {
    let upload = Upload {
        profile: Some(profile.clone()),
        ..Upload::default()
    };
    let options = Options {
        cold_lifetime: Threshold::Fixed(lifetime),
        ..options.clone()
    };
    job_on(upload, &options)
}

fn assert_gain(point: &Value, score: Score, place: &str) {
    for key in [
        "ceiling_bytes",
        "hinted_bytes",
        "wrongly_cold_bytes",
        "function_clones",
    ] {
        assert_eq!(point[key], json!(score)[key], "{place}: {key} of {point}");
    }
}

#[test]
fn every_cell_is_what_a_rerun_gives() {
    let generous = Options {
        min_cold_percent: 50.0,
        ..fold()
    };
    let thrifty = Options {
        max_clones: Some(2),
        ..fold()
    };
    let all_options = [fold(), classic(), unroll(), generous, thrifty];
    let mut clones = 0;
    for seed in 0..200 {
        let profile = random_profile(seed);
        let options = &all_options[seed as usize % all_options.len()];
        let grid = json!({"lifetimes": "0,1,2,2.5,3,4,5,6", "densities": "0.05", "budgets": "0"});
        let sweep = json(&run(&profile, options, 3.0).0, View::Sweep(query(grid)));
        for cell in sweep["thresholds"].as_array().unwrap() {
            let (rerun, score) = run(&profile, options, cell["cold_lifetime"].as_f64().unwrap());
            assert_gain(cell, score, &format!("seed {seed}"));
            let ledger = rerun.ledger();
            let settled = ledger.bytes(|outcome| outcome == Outcome::ColdWithoutCloning);
            assert_eq!(
                cell["cold_bytes"],
                ledger.bytes(Outcome::is_cold),
                "seed {seed}"
            );
            assert_eq!(cell["cold_without_cloning_bytes"], settled, "seed {seed}");
            clones += score.function_clones;
        }
    }
    assert!(clones > 1000, "{clones}");
}

#[test]
fn budgets_are_what_reruns_give_and_no_rerun_reaches_the_target_with_fewer_clones() {
    let mut reached = 0;
    for seed in 0..40 {
        let profile = random_profile(seed);
        let (heap, whole) = run(&profile, &fold(), 3.0);
        let with_budget = |max_clones: u64| {
            let options = Options {
                max_clones: Some(max_clones as u32),
                ..fold()
            };
            run(&profile, &options, 3.0).1
        };
        let reruns = Vec::from_iter((0..=whole.function_clones).map(with_budget));
        let asked = json!({"lifetimes": "3", "densities": "0.05", "target_percent": 70});
        let sweep = json(&heap, View::Sweep(query(asked)));
        let place = format!("seed {seed}");
        assert_gain(&sweep["own"], whole, &place);
        let target = Some(&sweep["target"]).filter(|target| !target.is_null());
        for point in sweep["budgets"].as_array().unwrap().iter().chain(target) {
            assert_gain(
                point,
                reruns[point["max_clones"].as_u64().unwrap() as usize],
                &place,
            );
        }
        let enough =
            (reruns.iter()).filter(|score| 10 * score.hinted_bytes >= 7 * score.ceiling_bytes);
        let fewest = enough.map(|score| score.function_clones).min();
        assert_eq!(
            sweep["target"]["function_clones"].as_u64(),
            fewest,
            "{place}"
        );
        reached += usize::from(fewest > Some(1));
    }
    assert!(reached > 10, "{reached}");
}
