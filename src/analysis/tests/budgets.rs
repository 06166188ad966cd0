//! Plans for machine code: the budget of growth and the cap on guards, as replay sees them.

use super::spelt;
use crate::plan::document::Named;
use crate::plan::growth::{GUARD_BYTES, STUB_BYTES};
use crate::planner::Planned;
use crate::planner::partition::{Budget, MOST_FOLDED_VERSIONS, MOST_GUARDS, Planner, Settings};
use crate::profile::SampleId;
use crate::program::testing::{Random, Shape, Source};
use crate::program::{CallKind, Chains, Origin, Program};
use crate::replay::{Checker, Outcome, Replay};

const TAIL_CALL_DEPTH: u32 = 5;
const FUNCTION_SIZE: u32 = 100;
const SETTINGS: Settings = Settings {
    fold_recursion: true,
    min_cold_percent: 100.0,
    allow_cold_originals: true,
};

/// Every call of the function named `guarded` goes through a pointer.
fn target(contexts: &str, guarded: &str) -> Program {
    let mut program = spelt(contexts);
    program.origin = Origin::Target;
    for function in program.functions.rows_mut() {
        function.size = FUNCTION_SIZE;
    }
    for call in program.calls.rows_mut() {
        if &*program.functions[call.callee.unwrap()].name == guarded {
            call.kind = CallKind::Guarded;
        }
    }
    program
}

fn growth(bytes: u64) -> Budget {
    Budget {
        max_clones: None,
        max_growth: Some(bytes),
    }
}

/// Also checks what every plan must keep to.
fn plan(program: &Program, budget: Budget) -> (Planned, Replay) {
    let chains = Chains::trace(program, TAIL_CALL_DEPTH);
    let planned = Planner::new(program, &chains, SETTINGS).plan(budget);
    let plan = &planned.plan;
    let replay = Checker::new(program, TAIL_CALL_DEPTH).replay(plan);

    assert_eq!(Named::new(program, plan).document().validate(), Ok(()));
    assert_eq!(replay.score.wrongly_cold_bytes, 0);
    assert!(plan.growth(program).bytes() <= budget.max_growth.unwrap_or(u64::MAX));
    assert!(plan.function_clones() <= budget.max_clones.unwrap_or(u32::MAX).into());
    assert!(
        plan.guards(program)
            .rows()
            .iter()
            .all(|&guards| guards <= MOST_GUARDS)
    );
    (planned, replay)
}

fn hinted_bytes(program: &Program, budget: Budget) -> u64 {
    plan(program, budget).1.score.hinted_bytes
}

#[test]
fn guards_count_towards_the_budget_to_the_byte() {
    let program = target("main#1>f cold 8; main#2>f cold 4; main#3>f notcold", "f");
    let with_guards = |guards: u64| u64::from(FUNCTION_SIZE) + STUB_BYTES + GUARD_BYTES * guards;
    let cases = [
        (with_guards(1) - 1, 0),
        (with_guards(1), 8),
        (with_guards(2) - 1, 8),
        (with_guards(2), 12),
    ];
    for (max_growth, hinted) in cases {
        let (planned, replay) = plan(&program, growth(max_growth));
        assert_eq!(replay.score.hinted_bytes, hinted, "{max_growth}");
        assert_eq!(planned.over_budget, hinted < 12, "{max_growth}");
    }
}

#[test]
fn a_bargain_does_not_crowd_out_a_far_heavier_group() {
    let program = target(
        "main#1>x cold 400; main#2>x notcold; main#3>a>b>c cold 900; main#4>a>b>c notcold",
        "",
    );
    assert_eq!(hinted_bytes(&program, growth(300)), 900);
}

#[test]
fn many_light_groups_together_pay_for_a_clone() {
    let mut contexts = String::from("main#1>x cold 100; main#2>x notcold; main#3>y notcold");
    for caller in 10..30 {
        contexts += &format!("; main#{caller}>y cold 10");
    }
    assert_eq!(hinted_bytes(&target(&contexts, ""), growth(100)), 200);
}

#[test]
fn the_cap_on_guards_costs_only_the_lightest_bytes_that_need_them() {
    // The light contexts either need no guard, or share that of the heaviest caller.
    let mut contexts = String::from(
        "main#0>f notcold; main#1>other cold 1; main#2>other notcold; main#0>f/1 notcold; main#100>f/1 cold 1",
    );
    for caller in 1..=100 {
        contexts += &format!("; main#{caller}>f cold {}", 10 * caller);
    }
    let program = target(&contexts, "f");
    let heaviest: u64 = (1..=100).rev().take(MOST_GUARDS as usize).sum();
    for budget in [Budget::default(), growth(1 << 20)] {
        let (planned, replay) = plan(&program, budget);
        assert_eq!(replay.score.hinted_bytes, 10 * heaviest + 2);
        let capped = planned.guard_capped.iter();
        let names: Vec<&str> = capped.map(|&id| &*program.functions[id].name).collect();
        assert_eq!(names, ["f"]);
        assert!(!planned.limited && !planned.over_budget);
    }
}

#[test]
fn the_parts_of_a_sample_are_hinted_together_or_not_at_all() {
    let mut program = target(
        "main#1>x cold 500; main#2>x notcold; main#3>y cold 500; main#4>y notcold; \
         main#5>z cold 9; main#6>z notcold",
        "",
    );
    for context in program.contexts.rows_mut() {
        context.sample = (context.bytes == 500).then_some(SampleId(0));
    }
    for (max_growth, hinted) in [(100, 9), (200, 1000), (300, 1009)] {
        assert_eq!(hinted_bytes(&program, growth(max_growth)), hinted);
    }
}

/// Allocation `i` is cold if the loop ever took call `i`, so hinting `n` of them takes 2^n versions.
#[test]
fn a_cycle_that_explodes_costs_no_bytes_elsewhere() {
    let mut contexts = String::from("main#1>light cold 1; main#2>light notcold");
    for call in 0..10 {
        for other in (0..10).filter(|&other| other != call) {
            contexts += &format!("; main>f#{call}>f#{other}>f/{call} cold 1000");
            contexts += &format!("; main>f#{other}>f/{call} notcold");
        }
    }
    let program = target(&contexts, "");
    let mut with_less = 0;
    for max_growth in [1000, 10_000, 30_000, u64::MAX] {
        let hinted = hinted_bytes(&program, growth(max_growth));
        assert!(hinted >= with_less, "{max_growth}: {hinted} < {with_less}");
        with_less = hinted;
    }

    let (planned, replay) = plan(&program, Budget::default());
    assert!(planned.limited && !planned.over_budget);
    assert!(planned.plan.function_clones() <= MOST_FOLDED_VERSIONS as u64);
    assert!(replay.score.hinted_bytes > 1000);
    assert_eq!(replay.score.hinted_bytes % 1000, 1);
}

/// A seeded program with sizes, and with guarded calls that have many twins.
fn random_target(seed: u64) -> Program {
    let shape = Shape {
        functions: 2 + seed as usize % 9,
        runs: 4 + seed as usize % 37,
        oddities: seed.is_multiple_of(2),
        cycles: !seed.is_multiple_of(3),
    };
    let mut program = Source::random(seed, shape).compile().0;
    let mut random = Random(seed);
    program.origin = Origin::Target;
    for function in program.functions.rows_mut() {
        function.size = 16 << random.below(8);
    }
    for call in program.calls.rows_mut() {
        if call.kind == CallKind::Direct && random.chance(30) {
            call.kind = CallKind::Guarded;
            call.copies = 1 + random.below(40) as u32;
        }
    }
    program
}

#[test]
fn budgets_and_the_cap_are_kept_and_named() {
    let mut capped = 0;
    let mut over_budget = 0;
    for seed in 0..150 {
        let program = random_target(seed);
        let (whole, whole_replay) = plan(&program, Budget::default());
        assert!(!whole.over_budget, "seed {seed}");
        capped += usize::from(!whole.guard_capped.is_empty());

        let needed = whole.plan.growth(&program).bytes();
        for max_growth in [0, needed / 4, needed / 2, needed.saturating_sub(1), needed] {
            for max_clones in [None, Some(3)] {
                let budget = Budget {
                    max_clones,
                    max_growth: Some(max_growth),
                };
                let (planned, replay) = plan(&program, budget);
                over_budget += usize::from(planned.over_budget);
                assert!(
                    planned.over_budget
                        || !planned.guard_capped.is_empty()
                        || replay.score.hinted_bytes >= whole_replay.score.hinted_bytes,
                    "seed {seed}, {budget:?}: bytes were lost to no named limit"
                );
            }
        }
    }
    assert!(capped > 10 && over_budget > 500, "{capped}, {over_budget}");
}

#[test]
fn a_larger_budget_of_clones_never_hints_less() {
    let mut most_clones = 0;
    for seed in 0..24 {
        let shape = Shape {
            functions: 6 + seed as usize,
            runs: 20 + 5 * seed as usize,
            oddities: seed % 2 == 0,
            cycles: seed % 3 == 0,
        };
        let program = match seed % 4 {
            1 => random_target(seed),
            _ => Source::random(seed, shape).compile().0,
        };
        let chains = Chains::trace(&program, TAIL_CALL_DEPTH);
        let planner = Planner::new(&program, &chains, SETTINGS);
        let checker = Checker::new(&program, TAIL_CALL_DEPTH);
        let curve = planner.curve(Budget::default());
        let all = curve.points().last().unwrap().clones;
        let score = |budget| checker.replay(&curve.plan(budget).plan).score;
        let scores = Vec::from_iter((0..=all).map(score));
        assert!(
            scores.is_sorted_by_key(|score| score.hinted_bytes),
            "seed {seed}"
        );

        let half = Budget {
            max_clones: Some(all as u32 / 2),
            max_growth: None,
        };
        assert_eq!(
            plan(&program, half).1.score,
            scores[all as usize / 2],
            "seed {seed}"
        );
        most_clones = most_clones.max(all);
    }
    assert!(most_clones > 40, "{most_clones}");
}

#[test]
fn a_larger_budget_in_either_unit_never_hints_less() {
    let mut rises = 0;
    for seed in 0..40 {
        let program = random_target(seed);
        let needed = plan(&program, Budget::default()).0.plan.growth(&program);
        let mut with_fewer_clones = Vec::new();
        for max_clones in [Some(1), Some(2), Some(4), None] {
            let with_twelfths = |twelfths: u64| {
                let budget = Budget {
                    max_clones,
                    max_growth: Some(needed.bytes() * twelfths / 12),
                };
                hinted_bytes(&program, budget)
            };
            let hinted = Vec::from_iter((0..=13).map(with_twelfths));
            assert!(hinted.is_sorted(), "seed {seed}: {hinted:?}");
            let mut pairs = with_fewer_clones.iter().zip(&hinted);
            assert!(pairs.all(|(fewer, more)| fewer <= more), "seed {seed}");
            rises += hinted.windows(2).filter(|two| two[0] < two[1]).count();
            with_fewer_clones = hinted;
        }
    }
    assert!(rises > 100, "{rises}");
}

#[test]
fn no_sample_is_hinted_in_part() {
    let mut hinted_pairs = 0;
    for seed in (1..300).step_by(2) {
        let mut program = random_target(seed);
        // Pairs are taken among the contexts that a plan can hint, and that need a clone for it.
        let with_all = plan(&program, Budget::default());
        let with_none = plan(&program, growth(0)).1;
        let needs_clone = |&id: &_| {
            with_all.1.outcomes[id] == Outcome::Hinted && with_none.outcomes[id] != Outcome::Hinted
        };
        let contexts: Vec<_> = program.contexts.ids().filter(needs_clone).collect();
        let pairs = contexts.chunks_exact(2).step_by(2);
        for (sample, pair) in pairs.clone().enumerate() {
            for &context in pair {
                program.contexts[context].sample = Some(SampleId(sample as u32));
            }
        }

        let needed = with_all.0.plan.growth(&program).bytes();
        for max_growth in [needed / 4, needed / 2, needed * 3 / 4] {
            let outcomes = plan(&program, growth(max_growth)).1.outcomes;
            for pair in pairs.clone() {
                let is_hinted = |part: usize| outcomes[pair[part]] == Outcome::Hinted;
                assert_eq!(is_hinted(0), is_hinted(1), "seed {seed}, {max_growth}");
                hinted_pairs += usize::from(is_hinted(0));
            }
        }
    }
    assert!(hinted_pairs > 50, "{hinted_pairs}");
}
