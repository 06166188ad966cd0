//! Shapes that break naive algorithms.

use super::*;
use crate::planner::MOST_VERSIONS;
use crate::program::testing::{Run, Site};

const EVERYTHING: Extras = Extras { other_planner: true, graphs: true };

#[test]
fn a_stack_of_100_000_frames_overflows_nothing() {
    let mut source = Source::spelt("main>f>f>make cold; main#2>f>f>make notcold");
    for run in &mut source.runs {
        run.calls.splice(1..1, vec![run.calls[1]; 100_000]);
    }
    let program = source.compile().0;
    let small_stack = std::thread::Builder::new().stack_size(256 << 10);
    let analyze_all = move || {
        for options in [fold(), unroll()] {
            let (heap, findings) = analyze_with(&program, &options, EVERYTHING);
            for (planner, score) in findings.planners {
                assert_eq!(
                    score.map(|score| (score.hinted_bytes, score.wrongly_cold_bytes)),
                    Some((1, 0)),
                    "{planner:?}"
                );
            }
            assert!(views::json(&heap, views::graph(|_| {}))["nodes"].as_array().unwrap().len() > 3);
            assert_eq!(
                views::json(&heap, crate::pipeline::View::Contexts(Default::default()))["items"][0]["frames"],
                100_004
            );
        }
    };
    small_stack.spawn(analyze_all).unwrap().join().unwrap();
}

/// Level `i` picks one of two calls, which decides allocation `i`: an exact plan doubles at every level.
fn exponential(levels: usize) -> Program {
    let site = |index: usize| {
        let (caller, callee) = (format!("f{}", index / 2), format!("f{}", index / 2 + 1));
        Site { caller, callee, frames: vec![format!("site {index}")], indirect: false }
    };
    let mut source = Source { sites: (0..2 * levels).map(site).collect(), runs: Vec::new() };
    for (allocation, cold, rest) in
        (0..levels).flat_map(|level| (0..4).map(move |kind| (level, kind % 2 == 1, kind / 2)))
    {
        let calls =
            (0..levels).map(|level| 2 * level + if level == allocation { usize::from(cold) } else { rest }).collect();
        source.runs.push(Run {
            calls,
            function: format!("f{levels}"),
            allocation,
            cold,
            bytes: 1,
            cut: Some(levels - allocation),
        });
    }
    source.compile().0
}

#[test]
fn a_plan_that_would_be_exponential_meets_the_limit_and_stays_safe() {
    let program = exponential(24);
    for options in [classic(), unroll()] {
        let (heap, findings) = analyze_with(&program, &options, Extras { other_planner: false, graphs: false });
        assert_eq!(findings.score.wrongly_cold_bytes, 0);
        assert!(findings.score.hinted_bytes > 0);
        // The classic planner limits the clones of each call, and two calls enter each function here.
        let most = if options == classic() { 2 * MOST_VERSIONS } else { MOST_VERSIONS };
        assert!(heap.plan.versions.rows().iter().all(|&count| count as usize <= most), "{options:?}");
        assert!(findings.warnings.iter().any(|warning| warning.code == "plan_limited"), "{options:?}");
    }
}
