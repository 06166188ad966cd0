use super::*;
use crate::arena::Lists;
use crate::plan::document::Named;
use crate::replay::{Checker, Outcome};

#[test]
fn clones_only_where_contexts_disagree() {
    let cases = [
        ("all cold", "main>a>wrap cold; main>b>wrap cold", 0),
        ("shared wrapper", "main>a>wrap cold; main>b>wrap notcold", 1),
        ("two wrappers", "main>a>f>g cold; main>b>f>g notcold", 2),
        (
            "two allocations share a clone",
            "main>f cold; main>f/1 cold; main#2>f notcold; main#2>f/1 notcold",
            1,
        ),
        (
            "tail calls",
            "main>a~>b~>make cold; main#2>a~>b~>make notcold",
            3,
        ),
        (
            "only cold comes by an indirect call",
            "main?>f>make cold; main>f>make notcold",
            2,
        ),
        ("recursion", "main>a>f>f>f>f cold; main>b>f notcold", 1),
        (
            "mutual recursion",
            "main>a>f>g>f>g>leaf cold; main>b>f>g>f>g>leaf notcold",
            3,
        ),
        (
            "a short context under a function that is cloned for another",
            "main>mid>help>a cold; main>other>help>a notcold; main>t1>mid>help>b cold; main>t2>mid>help>b notcold",
            5,
        ),
    ];
    for (name, runs, clones) in cases {
        for options in [classic(), fold(), unroll()] {
            let score = analyze(&spelt(runs), &options).1;
            assert_eq!(
                (score.hinted_bytes, score.wrongly_cold_bytes),
                (score.cold_bytes, 0),
                "{name}, {options:?}"
            );
            assert_eq!(score.function_clones, clones, "{name}, {options:?}");
        }
    }
}

#[test]
fn every_miss_has_its_reason() {
    let tails = |count: usize| {
        (0..count)
            .map(|number| format!("t{number}~>"))
            .collect::<String>()
    };
    let through = |count| format!("main>{0}make cold; main#2>{0}make notcold", tails(count));
    let cases = [
        (
            "main>a?>make cold; main#2>a?>make notcold".into(),
            Outcome::IndirectCall,
        ),
        (
            "main>make cold; main>make notcold".into(),
            Outcome::SharedChain,
        ),
        (
            "...main>a>make cold; main#2>a>make notcold".into(),
            Outcome::StackCutShort,
        ),
        (
            "main>t~>u~>v~>make cold; main#2>t~>u~>w~>make notcold".into(),
            Outcome::AmbiguousTailCalls,
        ),
        (through(5), Outcome::Hinted),
        (through(6), Outcome::TailCallsTooDeep),
        (
            "main>t~>make cold; main#2>t~>make notcold; main>u>t~?>elsewhere notcold".into(),
            Outcome::Hinted,
        ),
        (
            "main>f>f>f>f cold; main>f>f>f notcold".into(),
            Outcome::Recursion,
        ),
    ];
    for (runs, expected) in cases {
        let (heap, _) = analyze(&spelt(&runs), &fold());
        assert_eq!(
            heap.outcomes
                .rows()
                .iter()
                .find(|outcome| outcome.is_cold()),
            Some(&expected),
            "{runs}"
        );
    }
    let (heap, _) = analyze(
        &spelt("main>make cold; main#2>make notcold"),
        &Options {
            max_clones: Some(0),
            ..fold()
        },
    );
    assert_eq!(heap.outcomes.rows(), [Outcome::Planner, Outcome::Notcold]);
}

#[test]
fn replay_objects_to_a_spoilt_plan() {
    let program = spelt("main>a>wrap>make cold 100; main>b>wrap>make notcold 7");
    let checker = Checker::new(&program, 5);
    let plan = analyze(&program, &classic()).0.plan;
    let judge = |plan| {
        (
            checker.replay(plan).score.hinted_bytes,
            checker.replay(plan).score.wrongly_cold_bytes,
        )
    };
    assert_eq!(judge(&plan), (100, 0));

    let mut backwards = plan.clone();
    for allocation in program.allocations.ids() {
        backwards.hints[allocation].reverse();
    }
    assert_eq!(judge(&backwards), (0, 7));

    let mut unwired = plan.clone();
    unwired.targets = Lists::default();
    for _ in program.calls.ids() {
        unwired.targets.push([]);
    }
    assert_eq!(judge(&unwired), (0, 0));

    let mut dangling = plan.clone();
    for call in program.calls.ids() {
        dangling.targets[call].fill(2);
    }
    let error = Named::new(&program, &dangling)
        .document()
        .validate()
        .unwrap_err();
    assert!(error.cause.contains("calls version 2 of"), "{error}");
}

#[test]
fn contexts_through_an_inlined_cycle_are_hinted_or_missed_for_that_reason() {
    let runs: Vec<String> = (1..40)
        .map(|trips| {
            format!(
                "main#{}>{}leaf {}",
                trips % 2,
                "f>g>".repeat(trips),
                if trips % 4 == 1 { "notcold" } else { "cold" }
            )
        })
        .collect();
    let mut source = Source::spelt(&runs.join(";"));
    for site in source.sites.iter_mut() {
        site.frames.insert(0, "one inlined helper".into());
    }
    let (heap, score) = analyze(&source.compile().0, &fold());
    let lines: Vec<_> = heap
        .ledger()
        .lines()
        .iter()
        .map(|line| (line.outcome.name(), line.contexts))
        .collect();
    assert_eq!(
        (lines, score.wrongly_cold_bytes),
        (vec![("hinted", 19), ("recursion", 10)], 0)
    );
}

#[test]
fn one_folded_plan_gets_what_either_simple_folding_gets() {
    // `inner` is decided by a call inside the cycle, and `outer` by the call that entered it.
    let runs = "main>f>g>f>inner cold; main>f>g#2>f>inner notcold; main>f>g>f>g>f>inner cold; \
                main>f>g>f>g>f>outer cold; main#2>f>g>f>g>f>outer notcold";
    let score = analyze(&spelt(runs), &fold()).1;
    assert_eq!((score.hinted_bytes, score.wrongly_cold_bytes), (3, 0));
}

#[test]
fn a_budget_goes_to_the_most_bytes() {
    let program = spelt(
        "main>a>b>c>deep cold 1000; main#2>a>b>c>deep notcold; main>x cold 600; main#2>x notcold; main>y cold 500; main#2>y notcold",
    );
    for (budget, hinted) in [(0, 0), (1, 600), (2, 1100), (4, 1100), (5, 1600), (6, 2100)] {
        assert_eq!(
            analyze(
                &program,
                &Options {
                    max_clones: Some(budget),
                    ..fold()
                }
            )
            .1
            .hinted_bytes,
            hinted,
            "{budget}"
        );
    }
}

#[test]
fn a_budget_prefers_small_functions() {
    for (sizes, growth) in [([5000, 10], 10), ([10, 5000], 10)] {
        let mut program =
            spelt("main>x cold 64; main#2>x notcold; main>y cold 64; main#2>y notcold");
        let leaves = program
            .functions
            .rows_mut()
            .iter_mut()
            .filter(|function| &*function.name != "main");
        for (function, size) in leaves.zip(sizes) {
            function.size = size;
        }
        let (heap, score) = analyze(
            &program,
            &Options {
                max_clones: Some(1),
                ..fold()
            },
        );
        assert_eq!(
            (score.hinted_bytes, heap.plan.cloned_size(&program)),
            (64, growth)
        );
    }
}

#[test]
fn min_cold_percent_trades_few_hot_bytes_for_many_cold_ones() {
    let program = spelt("main>make cold 95; main>make notcold 5; main#2>make notcold 1000");
    for planner in [classic(), fold()] {
        for (min_cold_percent, expected) in [(100.0, (0, 0)), (96.0, (0, 0)), (95.0, (95, 5))] {
            let score = analyze(
                &program,
                &Options {
                    min_cold_percent,
                    ..planner.clone()
                },
            )
            .1;
            assert_eq!(
                (score.hinted_bytes, score.wrongly_cold_bytes),
                expected,
                "{min_cold_percent}, {planner:?}"
            );
        }
    }
}

#[test]
fn an_unprofiled_caller_stays_notcold() {
    let program =
        spelt("main>make cold; main>make/1 notcold; main#2>make notcold; main#2>make/1 cold");
    let plan = analyze(&program, &fold()).0.plan;
    assert!(
        program
            .allocations
            .ids()
            .all(|allocation| !plan.hint(allocation, 0).is_cold())
    );
}
