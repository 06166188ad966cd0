use super::code::Disassembly;
use super::*;
use crate::formats::symbols::SourceFrame;
use crate::hash::guid;
use crate::native::edits::{Change, FunctionEdits, Guard, SiteEdit};
use crate::native::hazard::Hazard;
use crate::native::target::{Destination, Function, Site, Transfer};
use crate::plan::Plan;
use crate::profile::tests::{DEFAULT, profile};
use crate::program::{Body, CallKind, Chains, End};

const FIRST_LINE: u32 = 100;
const FUNCTION_SIZE: u64 = 0x100;
const CALL_LENGTH: u8 = 5;

/// The functions of a target, as in `make = new make:1; main = make main:2, ^* add:?+main:3`.
///
/// A site is its callee and its frames. `*` is a pointer, a name that is no function is an import, and
/// `^` makes it a jump. Line `?` is line 0. `a|b` has two names, and `a#2` is another function named `a`.
fn code(text: &'static str) -> Code<'static> {
    let mut code = Code::default();
    for definition in text.split(';') {
        let (label, sites) = definition.split_once('=').unwrap();
        let label = label.trim();
        let names = label.split('#').next().unwrap().split('|');
        let function = Function {
            address: address(text, label).unwrap(),
            size: FUNCTION_SIZE,
            names: names.map(str::as_bytes).collect(),
        };
        let mut disassembly = Disassembly {
            function,
            sites: Vec::new(),
        };
        for (number, site) in sites.split(',').enumerate() {
            let (callee, frames) = site.trim().split_once(' ').unwrap_or((site.trim(), ""));
            let frames = frames.split_terminator('+');
            let frames = frames.map(|frame| source_frame(frame, &mut code)).collect();
            disassembly
                .sites
                .push((site_of(text, number, callee), frames));
        }
        code.functions.push(disassembly);
    }
    code
}

fn labels(text: &str) -> impl Iterator<Item = &str> {
    let definitions = text.split(';');
    definitions.map(|definition| definition.split('=').next().unwrap().trim())
}

fn address(text: &str, label: &str) -> Option<u64> {
    let number = labels(text).position(|other| other == label)?;
    Some(number as u64 * FUNCTION_SIZE)
}

fn site_of(text: &str, number: usize, callee: &'static str) -> Site<'static> {
    let (transfer, callee) = match callee.strip_prefix('^') {
        Some(callee) => (Transfer::Jump, callee),
        None => (Transfer::Call, callee),
    };
    let destination = match (callee, address(text, callee)) {
        ("*", _) => Destination::Indirect,
        ("new", _) => Destination::Import(b"_Znwm"),
        (_, Some(address)) => Destination::Function(address),
        (name, None) => Destination::Import(name.trim_end_matches("@plt").as_bytes()),
    };
    Site {
        offset: number as u32 * u32::from(CALL_LENGTH),
        length: CALL_LENGTH,
        transfer,
        destination,
    }
}

fn source_frame(text: &str, code: &mut Code) -> SourceFrame {
    let (name, line) = text.split_once(':').unwrap();
    code.names.insert(guid(name), name.into());
    let offset = line.parse::<u32>().ok();
    SourceFrame {
        function: guid(name),
        first_line: FIRST_LINE,
        line: offset.map_or(0, |offset| FIRST_LINE.wrapping_add(offset)),
        column: offset.map_or(0, |_| 1),
    }
}

fn new() -> &'static AllocationFunction {
    AllocationFunction::named(b"_Znwm").unwrap()
}

fn matched(text: &'static str, profile: &Profile, hazards: &[(&str, Hazards)]) -> TargetProgram {
    let hazards_at = |at: u64| {
        let listed = hazards
            .iter()
            .find(|(label, _)| address(text, label) == Some(at));
        listed.map_or(Hazards::default(), |(_, hazards)| *hazards)
    };
    let settings = Settings {
        thresholds: DEFAULT,
        tail_call_depth: 5,
        allocators: &[new()],
        hazards: &hazards_at,
    };
    match_code(&code(text), profile, settings)
}

/// The paths of one context, sorted, as in `make.0 main.1`: each site is its function and its number there.
fn paths(text: &'static str, context: &str, cold: bool) -> Vec<String> {
    let code = code(text);
    let profile = profile(&[(context, cold, 8)]);
    let frames = Frames::new(&profile, &code, &[new()]);
    let sites = sites::collect(&code, &frames, &[new()]);
    let stack = frames.stack(SampleId(0));
    let found = Search::new(&SiteIndex::new(&sites), &stack, 5).run(cold, None);

    let labels: Vec<_> = labels(text).collect();
    let mut described = Vec::new();
    for path in found.paths {
        let mut words = Vec::new();
        for site in path.sites.iter().map(|&site| &sites[site]) {
            let instructions = site.instructions.iter();
            let numbers = instructions.map(|offsets| offsets.start / u32::from(CALL_LENGTH));
            let numbers: Vec<_> = numbers.map(|number| number.to_string()).collect();
            words.push(format!(
                "{}.{}",
                labels[site.function.index()],
                numbers.join("&")
            ));
        }
        if path.explained < stack.frames.len() {
            words.push("...".into());
        }
        described.push(words.join(" "));
    }
    described.sort();
    described
}

#[test]
fn finds_the_sites_that_a_context_runs_through() {
    #[rustfmt::skip]
    let cases: &[(&str, &str, &str, &[&str])] = &[
        ("the example in search.rs",
            "make = new make:1; load = new make:1+load:2; main = load main:3",
            "make:1 load:2 main:3", &["load.0 main.0"]),
        ("inlined only when profiled",
            "make = new make:1; main = make main:2",
            "make:1+main:2", &["make.0 main.0"]),
        ("twins",
            "make = new make:1, new make:1; main = make main:2, make main:3, make main:2",
            "make:1 main:2", &["make.0&1 main.0&2"]),
        ("duplicated, and one copy inlined",
            "make = new make:1; main = make main:2, new make:1+main:2",
            "make:1 main:2", &["main.1", "make.0 main.0"]),
        ("merged calls",
            "make = new make:1; main = make main:?",
            "make:1 main:2", &["make.0 main.0"]),
        ("an exact match comes first",
            "make = new make:1; main = make main:?, make main:2",
            "make:1 main:2", &["make.0 main.1"]),
        ("a merge drops inner frames",
            "add = new add:?; main = add main:4",
            "make:2 add:7 main:4", &["add.0 main.0"]),
        ("merged, then inlined into",
            "main = new make:1+add:?+main:4",
            "make:1 grow:3 add:7 main:4", &["main.0"]),
        ("merged behind an exact dead end",
            "make = new make:2; add = new add:?; main = add main:4",
            "make:2 add:7 main:4", &["add.0 main.0"]),
        ("an exact match that needs a worse merge after it",
            "make = new make:2; add = new make:2+add:?; load = make load:?; main = add load:3+main:4, load main:4",
            "make:2 add:7 load:3 main:4", &["add.0 main.0"]),
        ("merged when profiled",
            "main = new make:2+add:7+main:4, new make:2+add:8+main:4",
            "add:4294967196 main:4", &["main.0", "main.1"]),
        ("a line above the function's first",
            "main = new main:4294967290",
            "main:4294967290", &["main.0"]),
        ("a constructor's other name",
            "main = new _ZN1AC2Ev:1+main:2",
            "_ZN1AC1Ev:1 main:2", &["main.0"]),
        ("an alias",
            "make|other = new make:1; main = make|other main:2",
            "other:1 main:2", &["make|other.0 main.0"]),
        ("suffixes",
            "f.llvm.7 = new f:1; g.specialized.1 = f.llvm.7 g.specialized.1:1; main = g.specialized.1 main:2",
            "f:1 g:1 main:2", &["f.llvm.7.0 g.specialized.1.0 main.0"]),
        ("a cold part",
            "f.cold.1 = new f.cold.1:5; f = f.cold.1 f:4; main = f main:2",
            "f:5 main:2", &["f.cold.1.0 f.0 main.0"]),
        ("static functions of one name",
            "f = new f:1; f#2 = new f:1; main = f main:2, f#2 main:3",
            "f:1 main:3", &["f#2.0 main.1"]),
        ("a virtual call",
            "make = new make:1; main = * main:2",
            "make:1 main:2", &["make.0 main.0"]),
        ("a thunk without a frame",
            "make = new make:1; _ZThn8_make = ^make _ZThn8_make:0; main = * main:2",
            "make:1 main:2", &["make.0 _ZThn8_make.0 main.0", "make.0 main.0"]),
        ("a thunk without debug info",
            "make = new make:1; _ZThn8_make = ^make; main = * main:2",
            "make:1 main:2", &["make.0 _ZThn8_make.0 main.0", "make.0 main.0"]),
        ("tail jumps with frames",
            "make = ^new make:1; wrap = ^make wrap:1; main = wrap main:2",
            "make:1 wrap:1 main:2", &["make.0 wrap.0 main.0"]),
        ("tail jumps without frames",
            "make = ^new make:1; wrap = ^make wrap:1; main = wrap main:2",
            "main:2", &["make.0 wrap.0 main.0"]),
        ("an indirect tail jump without a frame",
            "make = new make:1; wrap = ^* wrap:1; main = wrap main:2",
            "make:1 main:2", &["make.0 wrap.0 main.0"]),
        ("a tail call that is now inlined",
            "main = new make:2+add:7+main:4",
            "make:2 main:4", &["main.0"]),
        ("recursion",
            "walk = new walk:2, walk walk:5; main = walk main:4",
            "walk:2 walk:5 walk:5 main:4", &["walk.0 walk.1 walk.1 main.0"]),
        ("merged recursion is no loop",
            "walk = new walk:2, walk walk:?; main = walk main:4",
            "walk:2 walk:5 walk:6 main:4", &["walk.0 walk.1 walk.1 main.0"]),
        ("recursion that became a loop",
            "walk = new walk:2; main = walk main:4",
            "walk:2 next:1 walk:5 walk:6 main:4", &["walk.0 main.0"]),
        ("a loop that was inlined",
            "main = new walk:2+main:4",
            "walk:2 walk:5 walk:5 main:4", &["main.0"]),
        ("a stack cut short within a site",
            "make = new make:1; main = make add:2+main:3, make add:2+main:4",
            "make:1 add:2", &["make.0 main.0", "make.0 main.1"]),
        ("a library calls back",
            "less = new less:1; main = qsort sort:2+main:3, * main:?",
            "less:1 sort:2 main:3", &["less.0 main.0"]),
        ("a call through the PLT",
            "make = new make:1; api = make@plt api:2",
            "make:1 api:2 main:3", &["make.0 api.0 ..."]),
        ("the program's own operator new",
            "main = new main:2",
            "_Znwm:1 main:2", &["main.0"]),
        ("allocated in a library",
            "main = append main:2, new main:?",
            "main:2", &[]),
        ("a library's function, inlined when profiled",
            "main = append main:2, new main:?",
            "grow:1+append:3+main:2", &[]),
    ];
    for &(name, code, context, expected) in cases {
        assert_eq!(paths(code, context, true), expected, "{name}");
    }
}

#[test]
fn a_notcold_context_that_matches_in_part_gets_every_path_that_it_may_take() {
    type Paths<'a> = &'a [&'a str];
    #[rustfmt::skip]
    let cases: &[(&str, &str, &str, Paths, Paths)] = &[
        ("a call that moved",
            "make = new make:1; add = make add:5, make add:6; other = make other:1; main = add main:2",
            "make:1+add:4+main:2", &["make.0 ..."], &["make.0 ...", "make.0 add.0 main.0", "make.0 add.1 main.0"]),
        ("an allocation that moved",
            "make = new make:2, new make:3; main = make main:2, new main:3",
            "make:1+main:2", &[], &["make.0 main.0", "make.1 main.0"]),
    ];
    for &(name, code, context, if_cold, if_notcold) in cases {
        assert_eq!(paths(code, context, true), if_cold, "{name}");
        assert_eq!(paths(code, context, false), if_notcold, "{name}");
    }
}

/// The traced chains of the cold contexts, as in `make Direct main Root`.
fn cold_chains(program: &Program) -> Vec<String> {
    let chains = Chains::trace(program, 5);
    let mut described = Vec::new();
    for (allocation, range) in chains.of_allocation.iter() {
        for id in range.ids().filter(|&id| chains.chains[id].cold) {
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
            .filter(|context| context.cold);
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
        .filter(|chain| !chain.cold)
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
    plan.cold.push([false, true]);
    plan.cold.push([]);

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
