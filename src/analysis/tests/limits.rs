//! Shapes that break naive algorithms.

use super::*;
use crate::planner::MOST_VERSIONS;
use crate::planner::partition::MOST_FOLDED_VERSIONS;
use crate::views::{HeapViews, View, tests as views};

const EVERYTHING: Extras = Extras {
    other_planner: true,
    graphs: true,
};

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
            for (planner, score) in [
                (Planner::Classic, findings.classic),
                (Planner::Partition, findings.partition),
            ] {
                assert_eq!(
                    score.map(|score| (score.hinted_bytes, score.wrongly_cold_bytes)),
                    Some((1, 0)),
                    "{planner:?}"
                );
            }
            let heap = HeapViews::new(heap);
            assert!(
                views::json(&heap, views::graph(|_| {}))["nodes"]
                    .as_array()
                    .unwrap()
                    .len()
                    > 3
            );
            assert_eq!(
                views::json(&heap, View::Contexts(Default::default()))["items"][0]["frames"],
                100_004
            );
        }
    };
    small_stack.spawn(analyze_all).unwrap().join().unwrap();
}

fn assert_limited_and_safe(runs: Vec<String>, options: &Options, most_versions: usize) {
    let (heap, findings) = analyze_with(
        &spelt(&runs.join(";")),
        options,
        Extras {
            other_planner: false,
            graphs: false,
        },
    );
    assert_eq!(findings.score.wrongly_cold_bytes, 0, "{options:?}");
    assert!(findings.score.hinted_bytes > 0, "{options:?}");
    assert!(
        heap.plan
            .versions
            .rows()
            .iter()
            .all(|&count| count as usize <= most_versions),
        "{options:?}"
    );
    assert!(
        findings
            .warnings
            .iter()
            .any(|warning| warning.code == "plan_limited"),
        "{options:?}"
    );
}

/// Allocation `i` is cold if the loop ever took call `i`, so an exact plan has a version for every set of calls.
#[test]
fn a_plan_that_would_be_exponential_meets_the_limit_and_stays_safe() {
    let pairs = (0..20).flat_map(|index| {
        (0..20)
            .filter(move |&other| other != index)
            .map(move |other| (index, other))
    });
    let runs = pairs.map(|(index, other)| {
        format!("main>f#{index}>f#{other}>f/{index} cold;main>f#{other}>f/{index} notcold")
    });
    assert_limited_and_safe(runs.collect(), &fold(), MOST_FOLDED_VERSIONS);
}

#[test]
fn callers_with_too_many_different_needs_meet_the_limit_and_stay_safe() {
    let kind = |caller: usize, allocation: usize| {
        if caller >> allocation & 1 == 1 {
            "cold"
        } else {
            "notcold"
        }
    };
    let runs = (0..1100).flat_map(|caller| {
        (0..11).map(move |index| format!("main#{caller}>wrap>f/{index} {}", kind(caller, index)))
    });
    for options in [classic(), unroll()] {
        assert_limited_and_safe(runs.clone().collect(), &options, MOST_VERSIONS);
    }
}
