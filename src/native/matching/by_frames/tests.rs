use super::*;
use crate::native::matching::testing::{CALL_LENGTH, code, labels, new};
use crate::profile::AllocType;
use crate::profile::tests::profile;

/// The paths of one context, sorted, as in `make.0 main.1`: each site is its function and its number there.
fn paths(text: &'static str, context: &str, cold: bool) -> Vec<String> {
    let code = code(text);
    let profile = profile(&[(context, cold, 8)]);
    let frames = aligned_frames(&profile, &code, &[new()]);
    let sites = framed_sites::collect(&code, &frames, &[new()]);
    let stack = frames.stack(SampleId(0));
    let found = Search::new(&SiteIndex::new(&sites), &stack, 5).run(AllocType::cold_if(cold), None);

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
