use super::*;
use crate::hash::guid;
use crate::profile::{Classification, Counters, Obstacle, Sample, SampleId, Thresholds};
use crate::program::{Function, Placement, Program};
use crate::thinlto::bitcode::synthetic::Link::{Local, Strong, Weak};
use crate::thinlto::bitcode::synthetic::{
    Object, function, hashes, locations, object, read, read_fixtures,
};
use crate::thinlto::objects::*;

const THRESHOLDS: Thresholds = Thresholds {
    lifetime: 1.0,
    density: 0.05,
};

/// Each row is `cold STACK` or `notcold STACK`, and has 101 bytes.
fn profile(rows: &[&str]) -> Profile {
    let mut profile = Profile::default();
    for row in rows {
        let (kind, stack) = row.split_once(' ').unwrap();
        profile
            .stacks
            .push(locations(stack).map(|location| profile.locations.push(location)));
        let lifetime_ms = if kind == "cold" { 5000 } else { 0 };
        let counters = Counters {
            allocations: 1,
            bytes: 101,
            lifetime_ms,
            access_density: 0,
        };
        profile.samples.push(Sample {
            counters,
            obstacle: None,
        });
    }
    profile
}

fn alone(objects: Objects) -> Derived {
    derive(objects, None, &Classification::default()).unwrap()
}

fn matched(objects: &[&Object], rows: &[&str]) -> Derived {
    let profile = profile(rows);
    derive(
        read(objects),
        Some(&profile),
        &THRESHOLDS.classify(&profile),
    )
    .unwrap()
}

fn named<'a>(program: &'a Program, name: &str) -> &'a Function {
    program
        .functions
        .rows()
        .iter()
        .find(|function| &*function.name == name)
        .unwrap()
}

/// The callees of a function's recorded calls.
fn callees<'a>(program: &'a Program, name: &str) -> Vec<Option<&'a Function>> {
    let recorded = named(program, name)
        .calls
        .ids()
        .filter(|&call| !program.call_frames[call].is_empty());
    recorded
        .map(|call| {
            program.calls[call]
                .callee
                .map(|callee| &program.functions[callee])
        })
        .collect()
}

/// The rows of the profile that each allocation was given.
fn samples(Derived { program, .. }: &Derived) -> Vec<Vec<u32>> {
    let of = |allocation: &crate::program::Allocation| {
        let mut rows = Vec::from_iter(
            allocation
                .contexts
                .ids()
                .map(|id| program.contexts[id].sample.unwrap().0),
        );
        rows.sort_unstable();
        rows
    };
    program.allocations.rows().iter().map(of).collect()
}

fn codes(derived: &Derived) -> Vec<&str> {
    derived
        .warnings
        .iter()
        .map(|warning| &*warning.code)
        .collect()
}

#[test]
fn a_call_through_an_alias_goes_to_the_aliasee() {
    for files in [
        ["clang19-main.o", "clang19-lib.o"],
        ["clang22-lib.o", "clang22-main.o"],
    ] {
        let program = alone(read_fixtures(&files)).program;
        let aliasee = named(&program, "aliasee");
        assert_eq!(
            callees(&program, "main")
                .iter()
                .filter(|&&callee| callee == Some(aliasee))
                .count(),
            2
        );
        assert_eq!(
            (program.aliases[0].0, aliasee.size),
            (guid("_Z8viaAliasi"), 4)
        );
    }
}

#[test]
fn an_alias_that_prevails_apart_from_its_aliasee_has_no_clones_to_call() {
    let make = function("make", Weak).allocates(&["cold main:1", "notcold main:2"]);
    let first = object(
        "first.o",
        [
            make.clone(),
            function("main", Strong).calls("alias", "main:1"),
        ],
    );
    let second = Object {
        aliases: vec![("alias", "make")],
        ..object("second.o", [make])
    };
    for (order, through_alias) in [([&first, &second], false), ([&second, &first], true)] {
        let program = alone(read(&order)).program;
        assert_eq!(
            callees(&program, "main")[0].unwrap().is_defined(),
            through_alias
        );
    }
}

#[test]
fn the_program_has_one_copy_of_a_function_and_says_which() {
    let copy =
        |name, link, callee| object(name, [function("shared", link).calls(callee, "shared:1")]);
    let a = copy("a.o", Weak, "from_a");
    let b = copy("b.o", Weak, "from_b");
    let strong = copy("c.o", Strong, "from_c");
    let linked = |order: &[&Object], indexes: &[Vec<u8>]| {
        let mut objects = read(order);
        for index in indexes.iter() {
            objects.add("index", index).unwrap();
        }
        let program = alone(objects).program;
        let module = program.modules[named(&program, "shared").module.unwrap()];
        let [Some(callee)] = callees(&program, "shared")[..] else {
            panic!("one copy has one call")
        };
        (
            callee.name.to_string(),
            module.map(|word| format!("{word:08x}")).concat(),
        )
    };
    assert_eq!(linked(&[&a, &b], &[]), ("from_a".into(), a.hash_digits()));
    assert_eq!(linked(&[&b, &a], &[]), ("from_b".into(), b.hash_digits()));
    assert_eq!(linked(&[&a, &strong, &b], &[]).0, "from_c");
    assert_eq!(linked(&[&a, &b], &[a.index(&["shared"])]).0, "from_b");
    assert_eq!(
        linked(&[&a, &strong, &b], &[b.index(&[])]).0,
        "from_b",
        "an archive member that was never loaded"
    );
}

#[test]
fn indexes_overrule_the_order_of_real_objects() {
    let files = [
        "clang22-lib.o",
        "clang22-main.o",
        "clang22-lib.o.plain.thinlto.bc",
    ];
    for (count, module) in [(2, 0), (3, 1)] {
        assert_eq!(
            named(&alone(read_fixtures(&files[..count])).program, "_Z6sharedi")
                .module
                .unwrap()
                .0,
            module
        );
    }
    assert!(codes(&alone(read_fixtures(&["clang19-lib.o", files[2]]))).contains(&"foreign_index"));
    assert_eq!(
        derive(read_fixtures(&files[2..]), None, &Classification::default())
            .unwrap_err()
            .code,
        "no_objects"
    );
}

#[test]
fn profiled_targets_are_calls_unless_the_back_end_cannot_reach_them() {
    let mut objects = read_fixtures(&["clang22-main-pgo.o", "clang22-lib-pgo.o"]);
    let derived = alone(objects.clone());
    let mut targets = Vec::from_iter(
        callees(&derived.program, "_Z4makeP5Makeri")
            .iter()
            .map(|callee| &*callee.unwrap().name),
    );
    targets.sort_unstable();
    assert_eq!(targets, ["_ZN1A4makeEi", "_ZN1B4makeEi"]);
    assert!(codes(&derived).contains(&"indirect_targets"));

    let main = objects.modules.rows()[0].hash;
    objects.links.push(Link {
        name: "imports nothing".into(),
        defining: Some(main),
        modules: vec![main],
        archive_members: Vec::new(),
        copies: Vec::new(),
    });
    let derived = alone(objects);
    assert_eq!(callees(&derived.program, "_Z4makeP5Makeri"), [None]);
    assert!(!codes(&derived).contains(&"indirect_targets"));
}

#[test]
fn objects_alone_come_with_a_warning_about_pruning() {
    assert_eq!(
        codes(&alone(read_fixtures(&["clang22-lib.o"]))),
        ["pruned_contexts", "no_sizes"]
    );
    let sized = alone(read_fixtures(&["clang22-lib-sizes.o"]));
    assert_eq!(codes(&sized), ["pruned_contexts"]);
    assert!(
        sized.warnings[0]
            .remedy
            .contains("-memprof-keep-all-not-cold-contexts")
    );
}

#[test]
fn each_context_goes_to_the_inlined_copy_that_runs_it() {
    let all = [
        "cold wrap:1 main:1",
        "notcold wrap:1 main:2",
        "cold main:3",
        "cold quiet:1",
        "notcold main:4",
    ];
    let functions = [
        function("make", Strong).allocates(&all),
        function("wrap", Strong).allocates(&["cold main:1", "notcold main:2"]),
        function("quiet", Strong).edge("_Znwm", false),
        function("main", Strong)
            .calls("wrap", "main:1")
            .calls("wrap", "main:2")
            .calls("make", "main:3")
            .calls("make", "main:4")
            .calls("make", "main:5"),
    ];
    let derived = matched(
        &[&object("a.o", functions)],
        &[
            "cold make:1 wrap:1 main:1",
            "notcold make:1 wrap:1 main:2",
            "cold make:1 main:3",
            "notcold make:1 main:4",
            "notcold make:1 main:5",
            "cold make:1 quiet:1 main:6",
            "cold elsewhere:1 library:1",
        ],
    );
    assert_eq!(samples(&derived), [vec![2, 3, 4], vec![0, 1]]);
    assert_eq!(
        derived.placements.rows()[4..],
        [Placement::Planned, Placement::Settled, Placement::Unmatched]
    );
    let Program {
        allocation_frames,
        context_frames,
        frames,
        ..
    } = &derived.program;
    let inner = Vec::from_iter(allocation_frames.items().iter().map(|&frame| frames[frame]));
    assert_eq!(inner, hashes("make:1 make:1 wrap:1"));
    assert!(context_frames.iter().all(|(_, frames)| frames.len() == 1));
    assert!(derived.warnings.is_empty(), "{:?}", derived.warnings);
}

#[test]
fn an_unrelated_call_with_the_same_frames_does_not_hide_a_settled_allocation() {
    let main = function("main", Strong)
        .edge("_Znwm", false)
        .calls("library_hook", "push:1 main:1");
    let derived = matched(&[&object("a.o", [main])], &["cold make:1 push:1 main:1"]);
    assert_eq!(derived.placements.rows(), [Placement::Settled]);

    // But it is too weak a sign to take a context away from an allocation that the summary lists.
    let make = function("make", Strong).allocates(&["cold other:1", "notcold push:1"]);
    let main = function("main", Strong)
        .edge("_Znwm", false)
        .calls("library_hook", "main:1");
    let derived = matched(
        &[&object("a.o", [make, main])],
        &["cold make:1 other:1", "notcold make:1 push:1 main:1"],
    );
    assert_eq!(samples(&derived), [[0, 1]]);
}

#[test]
fn a_context_that_may_come_by_an_indirect_call_stays_in_the_program() {
    let functions = [
        function("make", Strong).allocates(&["cold main:1", "notcold dispatch:1"]),
        function("dispatch", Strong)
            .calls_indirectly()
            .edge("_Znwm", false),
    ];
    let derived = matched(
        &[&object("a.o", functions)],
        &["cold make:1 main:1", "notcold make:1 dispatch:1"],
    );
    assert_eq!(samples(&derived), [[0, 1]]);
}

#[test]
fn two_allocations_of_one_function_are_told_apart_by_types_or_ids_or_else_share() {
    let pair = |first: &[&'static str], second: &[&'static str]| {
        object(
            "a.o",
            [function("make", Strong).allocates(first).allocates(second)],
        )
    };
    let by_types = pair(
        &["notcold main:1", "cold main:2"],
        &["cold main:1", "notcold main:2"],
    );
    let rows = [
        "cold make:1 main:1",
        "notcold make:1 main:2",
        "notcold make:2 main:1",
        "cold make:2 main:2",
    ];
    assert_eq!(samples(&matched(&[&by_types], &rows)), [[2, 3], [0, 1]]);

    let rows = [
        "cold make:1 main:1",
        "notcold make:1 main:2",
        "cold make:2 main:1",
        "notcold make:2 main:2",
    ];
    let by_ids = pair(
        &[
            "cold main:1 = make:2 main:1",
            "notcold main:2 = make:2 main:2",
        ],
        &[
            "cold main:1 = make:1 main:1",
            "notcold main:2 = make:1 main:2",
        ],
    );
    let derived = matched(&[&by_ids], &rows);
    assert_eq!(
        (samples(&derived), codes(&derived)),
        (vec![vec![2, 3], vec![0, 1]], vec![])
    );

    let derived = matched(
        &[&pair(
            &["cold main:1", "notcold main:2"],
            &["cold main:1", "notcold main:2"],
        )],
        &rows,
    );
    assert_eq!(samples(&derived), [[0, 1, 2, 3]; 2]);
    assert_eq!(codes(&derived), ["ambiguous_match"]);
    assert!(
        derived.warnings[0]
            .remedy
            .contains("-memprof-report-hinted-sizes")
    );
}

#[test]
fn a_doubtful_match_takes_no_context_from_another_allocation() {
    let contexts = ["cold main:1", "notcold main:2"];
    let recursive = function("rec", Strong)
        .calls_indirectly()
        .allocates(&["cold rec:3", "notcold rec:2"])
        .allocates(&contexts);
    let rows = [
        "cold rec:1 rec:3",
        "notcold rec:1 rec:2 main:2",
        "cold rec:1 rec:2 main:1",
        "cold rec:9 main:1",
        "notcold rec:9 main:2",
    ];
    assert_eq!(
        samples(&matched(&[&object("a.o", [recursive])], &rows)),
        [vec![0, 1, 2], vec![1, 2, 3, 4]]
    );
}

#[test]
fn a_place_that_types_alone_would_leave_out_is_planned_for() {
    // Clang pruned the context of row 2 before it inlined, and so calls all of `main:1` cold.
    let one = object(
        "a.o",
        [function("make", Strong).allocates(&["cold main:1", "notcold main:2"])],
    );
    let rows = [
        "cold make:1 main:1 start:1",
        "notcold make:1 main:2",
        "notcold make:1 main:1 start:2",
        "cold make:2 main:1",
        "notcold make:2 main:2",
    ];
    assert_eq!(samples(&matched(&[&one], &rows)), [[0, 1, 2, 3, 4]]);
}

#[test]
fn a_call_that_is_inlined_twice_shares_its_bytes_out_exactly() {
    let contexts = ["cold main:1", "notcold main:2"];
    let twice = object(
        "a.o",
        [function("loop", Strong)
            .allocates(&contexts)
            .allocates(&contexts)],
    );
    let derived = matched(
        &[&twice],
        &["cold make:1 loop:1 main:1", "notcold make:1 loop:1 main:2"],
    );
    let shares = derived
        .program
        .contexts
        .rows()
        .iter()
        .filter(|context| context.sample == Some(SampleId(0)));
    assert_eq!(
        Vec::from_iter(shares.map(|context| context.bytes)),
        [51, 50]
    );
    assert!(derived.warnings.is_empty());
}

#[test]
fn recursion_that_the_summary_collapsed_comes_back_whole() {
    let contexts = ["cold rec:2 main:1", "notcold rec:2 main:2"];
    let recursive = object(
        "a.o",
        [function("rec", Strong)
            .allocates(&contexts)
            .calls("rec", "rec:2")],
    );
    let program = matched(
        &[&recursive],
        &[
            "cold rec:1 rec:2 rec:2 rec:2 main:1",
            "notcold rec:1 rec:2 rec:2 main:2",
        ],
    )
    .program;
    assert_eq!(
        Vec::from_iter(
            program
                .context_frames
                .iter()
                .map(|(_, frames)| frames.len())
        ),
        [4, 3]
    );
}

#[test]
fn a_context_may_end_within_the_allocations_allocation_frames() {
    let short = object(
        "a.o",
        [function("outer", Strong).allocates(&["notcold", "cold main:1"])],
    );
    let derived = matched(
        &[&short],
        &[
            "notcold make:1 outer:1",
            "cold make:1 outer:1 main:1",
            "cold make:1",
        ],
    );
    assert_eq!(samples(&derived), [[0, 1]]);
    assert_eq!(derived.placements[SampleId(2)], Placement::Unmatched);
    assert_eq!(
        alone(read(&[&short])).program.context_frames.items().len(),
        1
    );
}

#[test]
fn an_allocation_without_frames_of_its_own_is_listed_and_matches_nothing() {
    let frameless = object(
        "a.o",
        [function("make", Strong).allocates(&["cold make:1 main:1", "notcold make:1 main:2"])],
    );
    assert_eq!(alone(read(&[&frameless])).program.contexts.len(), 2);
    let derived = matched(
        &[&frameless],
        &["cold make:1 main:1", "notcold make:1 main:2"],
    );
    assert_eq!(
        (samples(&derived), codes(&derived)),
        (vec![vec![]], vec!["stale_profile"])
    );
    assert_eq!(derived.placements.rows(), [Placement::Unmatched; 2]);
}

#[test]
fn static_functions_and_initializers_of_one_name_stay_apart_or_are_named() {
    let local = function("init", Local).allocates(&["cold a:1", "notcold b:1"]);
    let a = object(
        "a.o",
        [local.clone(), function("a", Strong).calls("init", "a:1")],
    );
    let b = object("b.o", [local, function("b", Strong).calls("init", "b:1")]);
    let derived = matched(&[&a, &b], &["cold init:1 a:1", "notcold init:1 b:1"]);
    assert_eq!(
        (samples(&derived), codes(&derived)),
        (vec![vec![0], vec![1]], vec![])
    );

    let derived = matched(
        &[&a, &b],
        &[
            "cold init:1 a:1",
            "notcold init:1 b:1",
            "cold init:1 start:1",
        ],
    );
    assert_eq!(
        (samples(&derived), codes(&derived)),
        (vec![vec![0, 2], vec![1, 2]], vec!["name_collision"])
    );
    assert!(derived.warnings[0].message.contains("init"));

    let derived = alone(read(&[
        &a,
        &Object {
            source: a.source,
            ..b
        },
    ]));
    assert!(
        derived.warnings[0].code == "local_name_collision"
            && derived.warnings[0].message.contains("init in b.o")
    );
    assert_eq!(callees(&derived.program, "b"), [None]);
}

#[test]
fn a_foreign_profile_is_warned_about_with_the_share_that_matches() {
    let functions = [
        function("make", Strong).allocates(&["cold main:1", "notcold main:2"]),
        function("plain", Strong).edge("_Znam", false),
    ];
    let mut profile = profile(&[
        "cold plain:1",
        "cold other:1",
        "cold other:2",
        "cold other:3",
        "cold malloc:1",
    ]);
    profile.samples[SampleId(4)].obstacle = Some(Obstacle::NotOperatorNew);
    let derived = derive(
        read(&[&object("a.o", functions)]),
        Some(&profile),
        &THRESHOLDS.classify(&profile),
    )
    .unwrap();
    assert_eq!(codes(&derived), ["stale_profile"]);
    assert!(
        derived.warnings[0]
            .message
            .contains("0 of the 1 allocations")
            && derived.warnings[0].message.contains(" 25% ")
    );
    assert_eq!(derived.placements[SampleId(4)], Placement::Obstructed);
}

#[test]
fn objects_name_the_functions_of_a_profile_even_if_inlined_or_local() {
    let mut profile = profile(&["cold _ZL5inneri:0 _ZL5locali:0 _Z4leafi:0 absent:0"]);
    read_fixtures(&["clang22-lib.o"]).name_functions(&mut profile);
    assert_eq!(profile.symbols.len(), 3);
    assert_eq!(profile.symbols[&guid("_ZL5inneri")].name, "_ZL5inneri");
}
