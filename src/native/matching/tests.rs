use super::testing::{address, code, new};
use super::*;
use crate::arena::Id;
use crate::native::edits::{Change, FunctionEdits, Guard, SiteEdit};
use crate::native::hazard::Hazard;
use crate::plan::Plan;
use crate::profile::AllocType;
use crate::profile::tests::{DEFAULT, profile};
use crate::program::{Body, CallKind, Chains, End};

fn matched(text: &'static str, profile: &Profile, hazards: &[(&str, Hazards)]) -> TargetProgram {
    let hazards_at = |at: u64| {
        let listed = hazards
            .iter()
            .find(|(label, _)| address(text, label) == Some(at));
        listed.map_or(Hazards::default(), |(_, hazards)| *hazards)
    };
    let settings = Settings {
        classification: &DEFAULT.classify(profile),
        tail_call_depth: 5,
        allocators: &[new()],
        hazards: &hazards_at,
    };
    match_code(&code(text), profile, settings)
}

/// The traced chains of the cold contexts, as in `make Direct main Root`.
fn cold_chains(program: &Program) -> Vec<String> {
    let chains = Chains::trace(program, 5);
    let mut described = Vec::new();
    for (allocation, range) in chains.of_allocation.iter() {
        for id in range
            .ids()
            .filter(|&id| chains.chains[id].alloc_type.is_cold())
        {
            let name = |function| &program.functions[function].name;
            let mut text = name(program.allocations[allocation].function).to_string();
            for call in chains.calls(id).map(|call| program.calls[call]) {
                text += &format!(" {:?} {}", call.kind, name(call.caller));
            }
            described.push(format!("{text} {:?}", chains.chains[id].end));
        }
    }
    described
}

const EDITING: Hazards = Hazards {
    editing: Some(Hazard::SharesSection),
    cloning: None,
    guarding: None,
};
const GUARDING: Hazards = Hazards {
    editing: None,
    cloning: None,
    guarding: Some(Hazard::SharesSection),
};

#[test]
fn tracing_finds_the_calls_that_were_matched() {
    type Case<'a> = (
        &'a str,
        &'static str,
        &'a str,
        &'a [(&'a str, Hazards)],
        &'a [&'a str],
    );
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("merged", "make = new make:1; main = make main:9, make main:?",
            "make:1 main:2", &[], &["make Direct main Root"]),
        ("the example in calls.rs",
            "make = new make:1; invoke = ^* invoke:1; apply = ^invoke apply:1; main = make main:9, apply main:2",
            "make:1 invoke:1 apply:1 main:2", &[], &["make Guarded main Root"]),
        ("a jump below a guard", "make = new make:1; wrap = ^make wrap:1; main = make main:9, * main:2",
            "make:1 wrap:1 main:2", &[], &["make Direct wrap Guarded main Root"]),
        ("an indirect jump from a library's callback", "make = new make:1; less = ^* less:1; main = make main:9, qsort main:2",
            "make:1 less:1 main:2", &[], &["make IndirectCall"]),
        ("an indirect jump at the end of the stack", "make = new make:1; less = ^* less:1; main = make main:9",
            "make:1 less:1+", &[], &["make Open"]),
        ("a whole stack that ends in a function which has callers", "make = new make:1; main = make main:9, new make:1+main:8",
            "make:1", &[], &["make UnknownCall"]),
        ("a callee that cannot be guarded", "make = new make:1; main = make main:9, * main:2",
            "make:1 main:2", &[("make", GUARDING)], &["make IndirectCall"]),
        ("a caller that cannot be edited", "make = new make:1; add = make add:1; main = make main:9, add main:2",
            "make:1 add:1 main:2", &[("add", EDITING)], &["make IndirectCall"]),
        ("only one of two copies can be edited",
            "make = new make:1; add = make add:1; add#2 = make add:1; main = make main:9, add main:2, add#2 main:2",
            "make:1 add:1 main:2", &[("add#2", EDITING)], &["make UnknownCall", "make Direct add Direct main Root"]),
    ];
    for &(name, code, context, hazards, expected) in cases {
        let profile = profile(&[(context, true, 9), ("make:1 main:9", false, 8)]);
        let found = matched(code, &profile, hazards);
        let program = &found.derived.program;
        assert_eq!(cold_chains(program), expected, "{name}");
        let cold = program
            .contexts
            .rows()
            .iter()
            .filter(|context| context.alloc_type.is_cold());
        assert_eq!(cold.map(|context| context.bytes).sum::<u64>(), 9, "{name}");
        assert_eq!(found.hazards.len(), hazards.len(), "{name}");
    }
}

#[test]
fn too_many_paths_leave_a_chain_open() {
    let code =
        "walk = new walk:1, walk walk:2, walk walk:2+walk:2; main = walk main:3, walk main:4";
    let deep = format!("walk:1 {}main:3", "walk:2 ".repeat(40));
    let profile = profile(&[(&deep, false, 8), ("walk:1 main:4", true, 8)]);
    let Derived {
        program, warnings, ..
    } = matched(code, &profile, &[]).derived;
    assert_eq!(warnings[0].code, "too_many_paths");
    let chains = Chains::trace(&program, 5);
    let mut notcold = chains
        .chains
        .rows()
        .iter()
        .filter(|chain| !chain.alloc_type.is_cold())
        .peekable();
    assert!(notcold.peek().is_some() && notcold.all(|chain| chain.end == End::Open));
}

#[test]
fn a_very_deep_stack_is_cut_short() {
    let code = "walk = new walk:1, _ZThn8_walk walk:2; _ZThn8_walk = ^walk; main = walk main:3, walk main:4";
    let deep = format!("walk:1 {}main:3", "walk:2 ".repeat(5000));
    let profile = profile(&[(&deep, true, 8), ("walk:1 main:4", false, 8)]);
    let chains = cold_chains(&matched(code, &profile, &[]).derived.program);
    assert!(
        chains.len() == 1 && chains[0].ends_with("walk Open"),
        "{chains:?}"
    );
}

#[test]
fn places_each_context() {
    let code = "both = new both:1; cold = new cold:1; fixed = new fixed:1; quiet = both quiet:1;
        main = both main:1, both main:2, cold main:3, fixed main:4, append main:5, quiet main:6";
    let cases = [
        ("both:1 main:1", true, Placement::Planned),
        ("both:1 main:2", false, Placement::Planned),
        ("cold:1 main:3", true, Placement::Settled),
        ("fixed:1 main:4", true, Placement::NotEditable),
        ("main:5", true, Placement::InAnotherModule),
        ("library:1 main:5", true, Placement::InAnotherModule),
        ("quiet:7+main:6", true, Placement::NoMatchingSite),
    ];
    let rows = cases.iter().enumerate();
    let rows: Vec<_> = rows
        .map(|(row, case)| (case.0, case.1, row as u64))
        .collect();
    let profile = profile(&rows);
    let found = matched(code, &profile, &[("fixed", EDITING)]);
    for (sample, &placement) in found.derived.placements.iter() {
        let (context, _, expected) = cases[profile.samples[sample].counters.bytes as usize];
        assert_eq!(placement, expected, "{context}");
    }
}

#[test]
fn only_the_profiled_program_is_described() {
    let profile = profile(&[
        ("_ZNSt6vector4growEv:1 load:2 main:3", true, 8),
        ("_ZNSt6vector4growEv:1 load:4 main:3", true, 8),
    ]);
    #[rustfmt::skip]
    let cases = [
        ("the same", "load = new _ZNSt6vector4growEv:1+load:2, new _ZNSt6vector4growEv:1+load:4; main = load main:3", true),
        ("merged in main", "load = new _ZNSt6vector4growEv:1+load:2, new _ZNSt6vector4growEv:1+load:4; main = load main:?", true),
        ("a library of it", "load = new _ZNSt6vector4growEv:1+load:2, new _ZNSt6vector4growEv:1+load:4", true),
        ("only std", "_ZNSt6vector4growEv = new _ZNSt6vector4growEv:1", false),
        ("main calls something else", "_ZNSt6vector4growEv = new _ZNSt6vector4growEv:1; main = _ZNSt6vector4growEv main:3", false),
        ("an edited main", "load = new _ZNSt6vector4growEv:1+load:2, new _ZNSt6vector4growEv:1+load:4; main = load main:8", true),
        ("another main", "load = new _ZNSt6vector4growEv:1+load:2, new _ZNSt6vector4growEv:1+load:4; test = load test:1; main = test main:8", false),
        ("another load", "load = new _ZNSt6vector4sizeEv:1+load:7; grow = new _ZNSt6vector4growEv:1+grow:1; main = load main:3", false),
    ];
    for (name, code, expected) in cases {
        let found = matched(code, &profile, &[]);
        assert_eq!(found.is_described, expected, "{name}");
        assert_eq!(
            found.instructions.always_cold.is_empty(),
            !expected,
            "{name}"
        );
    }
}

#[test]
fn a_profile_of_older_source_is_aligned_where_that_is_certain() {
    let code = "make = new make:2; keep = make keep:1; twice = make twice:2, make twice:3;
        main = make main:1, keep main:3, twice main:4, new main:9";
    let profile = profile(&[
        ("make:1 main:1", false, 1),
        ("make:1 keep:1 main:2", true, 10),
        ("make:1 twice:1 main:3", true, 100),
        ("main:9", true, 1000),
    ]);
    let found = matched(code, &profile, &[]);
    assert_eq!(
        cold_chains(&found.derived.program),
        ["make UnknownCall", "make Direct keep Direct main Root"]
    );
    let expected = Matching {
        exact_bytes: 1000,
        aligned_bytes: 11,
        unmatched_bytes: 100,
        is_of_older_source: true,
    };
    assert_eq!(found.matching, expected);
}

#[test]
fn a_plan_becomes_edits() {
    let code = "make = new make:1, new make:2; make#2 = new make:1;
        main = make main:1, make main:2, * main:3, make main:2, make#2 main:4, make#2 main:5";
    let profile = profile(&[
        ("make:1 main:1", false, 8),
        ("make:1 main:2", true, 8),
        ("make:2 main:3", true, 8),
        ("make:1 main:3", true, 8),
        ("make:1 main:4", false, 8),
        ("make:1 main:5", true, 8),
    ]);
    let unclonable = Hazards {
        cloning: Some(Hazard::SharesSection),
        ..Hazards::default()
    };
    let found = matched(code, &profile, &[("make#2", unclonable)]);
    let program = &found.derived.program;
    let [make, second, _] = program.functions.rows() else {
        panic!("{program:?}");
    };
    assert_ne!(make.guid, second.guid);
    assert_eq!((make.body, second.body), (Body::Clonable, Body::Unclonable));

    // Sends everything that enters `make` from below main's first line to one cold clone.
    let mut plan = Plan {
        versions: vec![2, 1, 1].into(),
        ..Plan::default()
    };
    for (id, call) in program.calls.iter() {
        let enters_make = call.callee.is_some_and(|callee| callee.index() == 0);
        let is_cold = call.copies == 2 || call.kind == CallKind::Guarded;
        assert_eq!(plan.targets.push((enters_make && is_cold).then_some(1)), id);
    }
    plan.hints.push([AllocType::Notcold, AllocType::Cold]);
    plan.hints.push([]);

    let hint = |offset, cold: [bool; 2]| SiteEdit {
        offset,
        change: Change::Hint {
            function: new(),
            cold: cold.into(),
        },
    };
    let redirect = |offset| SiteEdit {
        offset,
        change: Change::Redirect {
            callee: 0,
            targets: vec![1],
        },
    };
    let main = address(code, "main").unwrap();
    let edits = found.instructions.edits(&plan);
    let functions = [
        FunctionEdits {
            address: 0,
            versions: 2,
            sites: vec![hint(0, [false, true]), hint(5, [true, true])],
        },
        FunctionEdits {
            address: main,
            versions: 1,
            sites: vec![redirect(5), redirect(15)],
        },
    ];
    assert_eq!(edits.functions, functions);
    let guard = Guard {
        callee: 0,
        target: 1,
        caller: main,
        caller_version: 0,
        return_offset: 15,
    };
    assert_eq!(edits.guards, [guard]);
}
