use super::*;
use crate::arena::{Id, Lists};
use crate::planner::classic;
use crate::profile::AllocType;
use crate::program::testing::{Random, Shape};
use crate::program::{Body, Chains};
use crate::replay::{Checker, Outcome};

fn sources(count: u64) -> impl Iterator<Item = (u64, Source)> {
    (0..count).map(|seed| {
        let shape = Shape {
            functions: 2 + seed as usize % 9,
            runs: 4 + seed as usize % 37,
            oddities: seed % 4 != 0,
            cycles: seed % 3 != 0,
        };
        (seed, Source::random(seed, shape))
    })
}

fn every_way() -> [Options; 4] {
    [Options::default(), classic(), fold(), unroll()]
}

fn random_plan(program: &Program, random: &mut Random) -> Plan {
    let versions = program
        .functions
        .ids()
        .map(|_| 1 + random.below(3) as u32)
        .collect();
    let mut plan = Plan {
        versions,
        targets: Lists::default(),
        hints: Lists::default(),
    };
    for call in program.calls.rows() {
        let available = call.callee.map_or(1, |callee| plan.versions[callee]) as usize;
        let row: Vec<u32> = (0..plan.versions[call.caller])
            .map(|_| random.below(available) as u32)
            .collect();
        // Replay takes a chain that breaks at ambiguous tail calls to arrive in version 0.
        let is_ambiguous = |function| {
            program.functions[function].name.starts_with("other")
                || program.functions[function].calls.len() > 1
        };
        let in_thunk =
            !program.functions[call.caller].name.starts_with('f') && is_ambiguous(call.caller);
        plan.targets.push(
            row.into_iter()
                .filter(|_| call.callee.is_some() && !in_thunk),
        );
    }
    for allocation in program.allocations.rows() {
        plan.hints.push(
            (0..plan.versions[allocation.function])
                .map(|_| AllocType::cold_if(random.chance(50)))
                .collect::<Vec<_>>(),
        );
    }
    plan
}

#[test]
fn the_classic_graph_keeps_its_invariants_through_every_pass() {
    for (seed, source) in sources(600) {
        let program = source.compile().0;
        let chains = Chains::trace(&program, 5);
        let mut passes = 0;
        classic::plan(
            &program,
            &chains,
            &classic::trim(&program, &chains, 100.0),
            |pass, graph| {
                assert_eq!(
                    graph.check(&program, &chains.graph, pass),
                    Ok(()),
                    "seed {seed}"
                );
                passes += 1;
            },
        );
        assert_eq!(passes, 3);
    }
}

#[test]
fn plans_are_well_formed_and_safe_and_unrolling_reaches_the_ceiling() {
    for (seed, source) in sources(600) {
        let program = source.compile().0;
        let has_cycles = Chains::trace(&program, 5)
            .graph
            .recursive
            .rows()
            .contains(&true);
        for options in every_way() {
            let (heap, score) = analyze(&program, &options);
            assert_eq!(
                Named::new(&program, &heap.plan).document().validate(),
                Ok(()),
                "seed {seed}"
            );
            assert_eq!(score.wrongly_cold_bytes, 0, "seed {seed}, {options:?}");
            if options == unroll() || options == fold() && !has_cycles {
                assert_eq!(
                    score.hinted_bytes, score.ceiling_bytes,
                    "seed {seed}, {options:?}"
                );
            }
            assert_eq!(
                heap.ledger()
                    .lines()
                    .iter()
                    .map(|line| line.bytes)
                    .sum::<u64>(),
                score.cold_bytes,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_function_that_may_not_be_copied_keeps_one_version() {
    let mut left_alone = 0;
    for (seed, source) in sources(200) {
        let mut program = source.compile().0;
        let mut random = Random(seed);
        for function in program.functions.rows_mut() {
            if random.chance(20) {
                function.body = Body::Unclonable;
            }
        }
        for options in every_way() {
            let (heap, score) = analyze(&program, &options);
            for (id, function) in program.functions.iter() {
                assert!(
                    function.body == Body::Clonable || heap.plan.versions[id] == 1,
                    "seed {seed}, {options:?}"
                );
            }
            assert_eq!(score.wrongly_cold_bytes, 0, "seed {seed}, {options:?}");
            assert!(
                options != unroll() || score.hinted_bytes == score.ceiling_bytes,
                "seed {seed}"
            );
            left_alone += heap.ledger().bytes(|outcome| outcome == Outcome::LeftAlone);
        }
    }
    assert!(left_alone > 0);
}

#[test]
fn budgets_are_kept() {
    for (seed, source) in sources(80) {
        let program = source.compile().0;
        let whole = analyze(&program, &fold()).1;
        for budget in [0, 1, whole.function_clones / 2, whole.function_clones] {
            let score = analyze(
                &program,
                &Options {
                    max_clones: Some(budget as u32),
                    ..fold()
                },
            )
            .1;
            assert!(
                score.function_clones <= budget && score.wrongly_cold_bytes == 0,
                "seed {seed}: {score:?}"
            );
            assert!(
                budget < whole.function_clones || score == whole,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn replay_agrees_with_an_interpreter_of_the_cloned_program() {
    let mut hinted = 0;
    for (seed, source) in sources(200) {
        let (program, origins) = source.compile();
        let checker = Checker::new(&program, 5);
        let planned = every_way().map(|options| analyze(&program, &options).0.plan);
        for plan in planned
            .into_iter()
            .chain([random_plan(&program, &mut Random(seed))])
        {
            let json = as_json(&program, &plan);
            for (context, &outcome) in checker.replay(&plan).outcomes.iter() {
                let run = &source.runs[origins[context.index()]];
                let really = interpreter::is_hinted_cold(&source, &json, run);
                let replayed = matches!(outcome, Outcome::Hinted | Outcome::WronglyCold);
                // Of a stack that was cut, replay assumes the worst.
                let assumed_the_worst = run.cut.is_some() && replayed != run.cold;
                assert!(
                    really == replayed || assumed_the_worst,
                    "seed {seed}: {run:?} is {outcome:?}"
                );
                hinted += usize::from(really);
            }
        }
    }
    assert!(hinted > 1000);
}

/// Such a caller reaches the original of some function of a notcold context, and goes on as that context does.
#[test]
fn by_default_a_caller_that_was_not_profiled_gets_no_hint_where_a_notcold_one_goes() {
    let hinted_newcomers = |options: &Options| {
        let mut hinted = Vec::new();
        for (seed, source) in sources(200) {
            let program = source.compile().0;
            let json = as_json(&program, &analyze(&program, options).0.plan);
            for run in source.runs.iter().filter(|run| !run.cold) {
                for skipped in 0..=run.calls.len() {
                    let mut newcomer = run.clone();
                    newcomer.calls.drain(..skipped);
                    if interpreter::is_hinted_cold(&source, &json, &newcomer) {
                        hinted.push(format!("seed {seed}: {newcomer:?}"));
                    }
                }
            }
        }
        hinted
    };
    assert_eq!(hinted_newcomers(&Options::default()), [""; 0]);
    assert!(!hinted_newcomers(&fold()).is_empty());
}

#[test]
fn a_folded_plan_gives_a_loop_the_same_hint_however_often_it_runs() {
    let mut repeated = 0;
    for seed in 0..300 {
        let source = Source::random(
            seed,
            Shape {
                functions: 2 + seed as usize % 6,
                runs: 30,
                oddities: false,
                cycles: true,
            },
        );
        let (program, origins) = source.compile();
        let (heap, _) = analyze(&program, &fold());
        let json = as_json(&program, &heap.plan);
        for (context, &outcome) in heap
            .outcomes
            .iter()
            .filter(|(_, outcome)| **outcome == Outcome::Notcold)
        {
            let mut run = source.runs[origins[context.index()]].clone();
            let trip = |end: usize| {
                Some(
                    run.calls[..end]
                        .iter()
                        .rposition(|&call| call == run.calls[end])?..end,
                )
            };
            // The outermost loop that ran twice, so that all of it lies beyond the first repeat.
            let Some(trip) = (0..run.calls.len())
                .filter_map(trip)
                .find(|trip| run.calls[trip.end..].starts_with(&run.calls[trip.clone()]))
            else {
                continue;
            };
            run.calls
                .splice(trip.start..trip.start, run.calls[trip].repeat(5));
            assert!(
                !interpreter::is_hinted_cold(&source, &json, &run),
                "seed {seed}: {run:?} was {outcome:?}"
            );
            repeated += 1;
        }
    }
    assert!(repeated > 100, "{repeated}");
}

#[test]
fn the_thread_count_changes_nothing() {
    let program = Source::random(
        7,
        Shape {
            functions: 30,
            runs: 12_000,
            oddities: true,
            cycles: true,
        },
    )
    .compile()
    .0;
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let (heap, _) = pool.install(|| {
            analyze_with(
                &program,
                &fold(),
                Extras {
                    other_planner: true,
                    graphs: true,
                },
            )
        });
        (heap.plan, heap.stages, heap.outcomes)
    };
    assert!(run(1) == run(5));
}
