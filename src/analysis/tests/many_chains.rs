//! Contexts that fit more chains of calls than a search follows.
//!
//! The programs are layers of functions. Each calls every function of the layer below, and all the
//! calls of a layer have one frame, as copies of an inlined call do.

use super::*;
use crate::arena::Lists;
use crate::profile::AllocType;
use crate::program::testing::{Random, Run, Site, function_named};
use crate::replay::{Checker, MOST_CHAINS};

struct Layers {
    /// Outermost first, above the one function that allocates.
    widths: Vec<usize>,
    source: Source,
}

impl Layers {
    fn new(widths: Vec<usize>) -> Self {
        let mut layers = Self {
            widths,
            source: Source::default(),
        };
        for layer in 0..layers.widths.len() {
            for caller in layers.functions(layer) {
                for callee in layers.functions(layer + 1) {
                    layers.source.sites.push(Site {
                        caller: caller.clone(),
                        callee,
                        frames: vec![format!("layer {layer}")],
                        indirect: false,
                    });
                }
            }
        }
        layers
    }

    fn functions(&self, layer: usize) -> Vec<String> {
        match self.widths.get(layer) {
            Some(&width) => (0..width)
                .map(|copy| format!("layer{layer}copy{copy}"))
                .collect(),
            None => vec!["make".into()],
        }
    }

    /// One of the runs that the shared frames stand for.
    fn random_run(&self, random: &mut Random) -> Run {
        let mut pick = |layer| {
            let mut functions = self.functions(layer);
            functions.swap_remove(random.below(functions.len()))
        };
        let functions: Vec<String> = (0..=self.widths.len()).map(&mut pick).collect();
        let site = |pair: &[String]| {
            self.source
                .sites
                .iter()
                .position(|site| site.caller == pair[0] && site.callee == pair[1])
        };
        Run {
            calls: functions.windows(2).filter_map(site).collect(),
            function: "make".into(),
            allocation: 0,
            cold: false,
            bytes: 1,
            cut: None,
        }
    }

    /// Adds a cold run that enters the innermost layer by a call with a frame of its own.
    fn add_cold_run(&mut self, random: &mut Random) {
        let mut run = self.random_run(random);
        let innermost = run.calls[run.calls.len() - 1];
        let callee = self.source.sites[innermost].caller.clone();
        self.source.sites.push(Site {
            caller: "main".into(),
            callee,
            frames: vec!["cold".into()],
            indirect: false,
        });
        run.calls = vec![self.source.sites.len() - 1, innermost];
        self.source.runs.push(Run { cold: true, ..run });
    }

    /// A plan that hints this run cold, and no other.
    fn plan_for_only(&self, program: &Program, run: &Run) -> Plan {
        let ends = |&site: &usize| {
            let Site { caller, callee, .. } = &self.source.sites[site];
            (
                function_named(program, caller),
                Some(function_named(program, callee)),
            )
        };
        let taken: Vec<_> = run.calls.iter().map(ends).collect();
        let mut plan = Plan {
            versions: program.functions.ids().map(|_| 2).collect(),
            targets: Lists::default(),
            hints: Lists::default(),
        };
        for call in program.calls.rows() {
            plan.targets.push(
                match taken
                    .iter()
                    .position(|&ends| ends == (call.caller, call.callee))
                {
                    Some(0) => [1, 1],
                    Some(_) => [0, 1],
                    None => [0, 0],
                },
            );
        }
        plan.hints.push([AllocType::Notcold, AllocType::Cold]);
        plan
    }
}

fn random_layers(random: &mut Random) -> Layers {
    let widths = vec![2, 1 + random.below(3), 10 + random.below(40)];
    let mut layers = Layers::new(widths);
    let notcold = layers.random_run(random);
    layers.source.runs.push(notcold);
    layers
}

#[test]
fn no_planner_hints_a_chain_that_it_did_not_look_at() {
    let mut limited = 0;
    for seed in 0..20 {
        let mut random = Random(seed);
        let mut layers = random_layers(&mut random);
        layers.add_cold_run(&mut random);
        let program = layers.source.compile().0;
        for options in [classic(), fold(), unroll()] {
            let (heap, findings) = analyze_with(
                &program,
                &options,
                Extras {
                    other_planner: false,
                    graphs: false,
                },
            );
            let json = as_json(&program, &heap.plan);
            for _ in 0..200 {
                let run = layers.random_run(&mut random);
                assert!(
                    !interpreter::is_hinted_cold(&layers.source, &json, &run),
                    "seed {seed}, {options:?}"
                );
            }
            let warns = findings
                .warnings
                .iter()
                .any(|warning| warning.code == "search_limited");
            assert!(
                findings.score.hinted_bytes == 1 || warns,
                "seed {seed}, {options:?}"
            );
            limited += usize::from(warns);
        }
    }
    assert!((10..60).contains(&limited), "{limited}");
}

#[test]
fn replay_finds_the_one_chain_that_a_plan_hints_wrongly() {
    for seed in 0..40 {
        let mut random = Random(seed);
        let layers = random_layers(&mut random);
        let program = layers.source.compile().0;
        let plan = layers.plan_for_only(&program, &layers.random_run(&mut random));
        let checker = Checker::new(&program, 5);
        assert_eq!(checker.unfinished_contexts(), 0, "seed {seed}");
        assert_eq!(
            checker.replay(&plan).score.wrongly_cold_bytes,
            1,
            "seed {seed}"
        );
    }
}

#[test]
fn past_its_limit_replay_assumes_the_worst() {
    let mut random = Random(1);
    let mut layers = Layers::new(vec![2; MOST_CHAINS.ilog2() as usize + 4]);
    let notcold = layers.random_run(&mut random);
    layers.source.runs.push(notcold);
    let program = layers.source.compile().0;
    let checker = Checker::new(&program, 5);
    assert_eq!(checker.unfinished_contexts(), 1);
    for _ in 0..10 {
        let plan = layers.plan_for_only(&program, &layers.random_run(&mut random));
        assert_eq!(checker.replay(&plan).score.wrongly_cold_bytes, 1);
    }
}

#[test]
fn no_tail_call_that_a_notcold_context_may_have_taken_leads_to_a_cold_hint() {
    let through_t = "main>t~>make cold 100; main#2>make notcold";
    let deep: String = (0..6).map(|number| format!("d{number}~>")).collect();
    // `t` needs a clone wherever a notcold context may come through it.
    for (other_runs, hinted, clones) in [
        (
            "main>u~>t~>make notcold 7; main>u~>v~>make notcold 7",
            100,
            2,
        ),
        (&format!("main>{deep}t~>make notcold 7"), 100, 2),
        (
            "main>u~>w~>make notcold 7; main>u~>v~>make notcold 7",
            100,
            1,
        ),
    ] {
        let program = spelt(&format!("{through_t}; {other_runs}"));
        for options in [fold(), classic()] {
            let (_, score) = analyze(&program, &options);
            assert_eq!(
                (
                    score.hinted_bytes,
                    score.function_clones,
                    score.wrongly_cold_bytes
                ),
                (hinted, clones, 0),
                "{other_runs}"
            );
        }
    }
}

#[test]
fn past_the_limit_on_ways_through_a_gap_the_hints_are_given_up() {
    let through =
        |number| format!("main>u~>v{number}~>make notcold 7; main>v{number}~>make cold 1");
    let program = spelt(&Vec::from_iter((0..40).map(through)).join("; "));
    let (_, score) = analyze(&program, &fold());
    assert_eq!((score.ceiling_bytes, score.wrongly_cold_bytes), (40, 0));
    assert!((1..40).contains(&score.hinted_bytes), "{score:?}");
}
