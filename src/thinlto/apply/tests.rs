use serde_json::{Value, json};

use super::*;
use crate::formats::bitstream::tests::bit_flips;
use crate::hash::guid;
use crate::thinlto::bitcode::synthetic::Link::{Strong, Weak};
use crate::thinlto::bitcode::synthetic::*;

fn frames(stack: &str) -> Vec<String> {
    hashes(stack).iter().map(u64::to_string).collect()
}

fn call(callee: &str, stack: &str, targets: &[u64]) -> Value {
    json!({"callee": callee, "frames": frames(stack), "targets": targets})
}

fn rewrite_index(
    plan_json: &[u8],
    objects: &Objects,
    name: &str,
    index: &[u8],
) -> Result<Vec<u8>, InputError> {
    Rewriter::new(plan_json, objects)
        .map_err(|error| error.in_file("plan.json"))?
        .rewrite(name, index)
}

fn rewrite(plan: &Value, objects: &Objects, index: &[u8]) -> Result<Vec<u8>, InputError> {
    rewrite_index(
        json!({"functions": plan}).to_string().as_bytes(),
        objects,
        "x.thinlto.bc",
        index,
    )
}

/// A function's records in an index: targets of calls, targets of tail calls, and hints.
fn records(index: &[u8], name: &str) -> [Vec<Vec<u64>>; 3] {
    let function = Index::read(index)
        .unwrap()
        .functions
        .into_iter()
        .find(|function| function.guid == guid(name))
        .unwrap();
    let targets = |tail| {
        function
            .sites
            .iter()
            .filter(|site| site.frames.is_empty() == tail)
            .map(|site| site.targets.clone())
            .collect()
    };
    [
        targets(false),
        targets(true),
        function
            .allocations
            .iter()
            .map(|allocation| allocation.hints.clone())
            .collect(),
    ]
}

fn make() -> Function {
    function("make", Weak).allocates(&["cold main:1", "notcold main:2"])
}

fn make_plan(module: &Object) -> Value {
    json!({"name": "make", "module": module.hash_digits(), "versions": 2, "allocations": [{"hints": ["notcold", "cold"]}]})
}

#[test]
fn writes_calls_twins_tail_calls_and_hints() {
    let main = function("main", Strong)
        .calls("wrap", "main:1")
        .calls("wrap", "main:2")
        .calls("wrap", "main:1");
    let wrap = function("wrap", Strong).edge("alias", true);
    let a = Object {
        aliases: vec![("alias", "make")],
        ..object("a.o", [main, wrap, make()])
    };
    let plan = json!([
        {"name": "main", "versions": 1, "calls": [call("wrap", "main:1", &[1]), call("wrap", "main:1", &[1])]},
        {"guid": guid("wrap").to_string(), "versions": 2, "calls": [call(&guid("make").to_string(), "", &[0, 1])]},
        make_plan(&a),
    ]);
    let index = rewrite(&plan, &read(&[&a]), &a.index(&[])).unwrap();
    assert_eq!(records(&index, "main")[0], [[1], [0], [1]]);
    assert_eq!(
        records(&index, "wrap")[1],
        [[0, 1]; 2],
        "one for the alias and one for its aliasee"
    );
    assert_eq!(records(&index, "make")[2], [[hint::NOT_COLD, hint::COLD]]);
}

#[test]
fn replaces_the_decisions_that_an_index_already_has() {
    for llvm in ["clang19", "clang22"] {
        let objects = read_fixtures(&[&format!("{llvm}-main.o"), &format!("{llvm}-lib.o")]);
        let plan = json!([{"name": "_Z4leafi", "versions": 3, "allocations": [{"hints": ["notcold", "cold", "cold"]}]}]);
        let decided = fixture(&format!("{llvm}-lib.o.thinlto.bc"));
        assert_eq!(records(&decided, "_Z4taili")[1].len(), 1);
        let index = rewrite(&plan, &objects, &decided).unwrap();
        assert_eq!(records(&index, "_Z4leafi")[2], [[1, 2, 2]]);
        assert_eq!(
            (
                &records(&index, "_Z3midi")[0],
                records(&index, "_Z4taili")[1].len()
            ),
            (&vec![vec![0]], 0)
        );
        assert_eq!(rewrite(&plan, &objects, &index).unwrap(), index);
    }
}

#[test]
fn keeps_apart_only_the_versions_that_the_back_end_would_wrongly_fold() {
    let a = object(
        "a.o",
        [
            function("pair", Strong)
                .calls("make", "pair:1")
                .calls("make", "pair:2"),
            make(),
        ],
    );
    let separators = |first: &[u64], second: &[u64]| {
        let calls = [
            call("make", "pair:1", first),
            call("make", "pair:2", second),
        ];
        let plan =
            json!([{"name": "pair", "versions": first.len(), "calls": calls}, make_plan(&a)]);
        records(
            &rewrite(&plan, &read(&[&a]), &a.index(&[])).unwrap(),
            "pair",
        )[1]
        .clone()
    };
    assert!(separators(&[0, 1, 1, 1], &[0, 0, 1, 0]).is_empty());
    assert_eq!(separators(&[0, 1, 0, 1], &[0, 0, 1, 0]), [[1, 2, 3, 2]]);
}

#[test]
fn a_discarded_copy_runs_as_version_0_where_it_is_inlined() {
    let wrap = function("wrap", Weak)
        .calls("other", "wrap:1")
        .calls("make", "wrap:2")
        .allocates(&["cold x:1"]);
    let a = object(
        "a.o",
        [
            function("wrap", Weak)
                .calls("make", "wrap:2")
                .allocates(&["cold x:1"]),
            make(),
        ],
    );
    let b = object("b.o", [wrap, make()]);
    let calls = [call("make", "wrap:2", &[1, 0])];
    let allocations = json!([{"hints": ["cold", "notcold"]}]);
    let plan = json!([{"name": "wrap", "versions": 2, "calls": calls, "allocations": allocations}, make_plan(&a)]);
    let objects = read(&[&a, &b]);
    let index = rewrite(&plan, &objects, &b.index(&["wrap", "make"])).unwrap();
    assert_eq!(
        records(&index, "wrap"),
        [vec![vec![0], vec![1]], vec![], vec![vec![hint::COLD]]]
    );
    assert!(records(&index, "make").iter().all(Vec::is_empty));
    assert_eq!(
        records(&rewrite(&plan, &objects, &index).unwrap(), "wrap"),
        records(&index, "wrap")
    );
}

#[test]
fn refuses_a_plan_for_another_copy_and_an_index_of_another_build() {
    let (a, b) = (object("a.o", [make()]), object("b.o", [make()]));
    let (objects, plan) = (read(&[&a, &b]), json!([make_plan(&b)]));
    assert!(
        rewrite(&plan, &objects, &b.index(&[])).is_ok()
            && rewrite(&plan, &objects, &a.index(&["make"])).is_ok()
    );
    let changed = object("b.o", [make().calls("other", "make:2")]);
    for (index, code) in [
        (b.index(&["make"]), "other_copy"),
        (a.index(&[]), "other_copy"),
        (object("c.o", [make()]).index(&[]), "foreign_index"),
        (changed.index(&[]), "foreign_index"),
        (b.bytes(), "not_an_index"),
        (Vec::new(), "not_an_index"),
    ] {
        let error = rewrite(&plan, &objects, &index).unwrap_err();
        assert_eq!(
            (error.code.name(), error.file.as_deref()),
            (code, Some("x.thinlto.bc")),
            "{error}"
        );
    }
}

#[test]
fn refuses_a_plan_that_clang_could_not_build() {
    let main = function("main", Strong)
        .calls("make", "main:1")
        .calls("alias", "main:2");
    let a = object("a.o", [main, make(), function("plain", Strong)]);
    let b = Object {
        aliases: vec![("alias", "make")],
        ..object("b.o", [make()])
    };
    let main = |call: Value| json!({"name": "main", "versions": 1, "calls": [call]});
    for (function, cause) in [
        (
            main(call("make", "main:1", &[2])),
            "calls version 2 of make, which has 2",
        ),
        (
            main(call("make", "main:1", &[0, 1])),
            "does not have its 1 versions",
        ),
        (main(call("make", "main:3", &[1])), "no such call"),
        (main(call("make", "", &[1])), "no such call"),
        (main(call("make", "main:2", &[1])), "no such call"),
        (
            main(json!({"callee": "make", "frames": ["main:1:0"], "targets": [1]})),
            "not a stack id",
        ),
        (
            json!({"name": "main", "versions": 1, "allocations": [{"hints": ["cold"]}]}),
            "1 allocations here and 0",
        ),
        (json!({"name": "main", "versions": 0}), "0 versions"),
        (
            json!({"name": "main", "versions": 1, "module": b.hash_digits()}),
            "do not define it",
        ),
        (
            json!({"name": "main", "versions": 1, "module": "0".repeat(40)}),
            "none of the objects",
        ),
        (
            json!({"name": "main", "versions": 1, "module": "abc"}),
            "40 hex digits",
        ),
        (json!({"name": "plain", "versions": 2}), "it has none"),
        (make_plan(&a), "listed twice"),
    ] {
        let error = rewrite(
            &json!([make_plan(&a), function]),
            &read(&[&a, &b]),
            &a.index(&[]),
        )
        .unwrap_err();
        assert!(
            error.cause.contains(cause) && error.position.is_some(),
            "{cause}: {error}"
        );
    }
}

#[test]
fn flipped_bits_give_an_error_or_an_index() {
    let objects = read_fixtures(&["clang22-main.o", "clang22-lib.o"]);
    let plan = json!([{"name": "_Z4leafi", "versions": 2, "allocations": [{"hints": ["notcold", "cold"]}]}]);
    let index = fixture("clang22-lib.o.thinlto.bc");
    let written = Vec::from_iter(
        bit_flips(&index, 2000).filter_map(|index| rewrite(&plan, &objects, &index).ok()),
    );
    assert!((1..2000).contains(&written.len()));
    assert!(written.iter().all(|index| Index::read(index).is_ok()));
}
