use super::*;
use crate::formats::program_json;
use crate::hash::{guid, stack_hash};
use crate::program::{CallId, FunctionId, Program};

pub const PROGRAM: &str = include_str!("../../../tests/fixtures/profiles/program.json");

fn program(text: impl Into<Vec<u8>>) -> Program {
    upload(&[file("program", text)]).unwrap().program.unwrap()
}

fn written(program: &Program) -> Vec<u8> {
    let mut text = Vec::new();
    program_json::write(program, &mut text).unwrap();
    text
}

#[test]
fn functions_frames_and_sizes_may_be_spelt_in_several_ways() {
    let program = program(format!("\u{feff}{}", PROGRAM.replace('\n', "\r\n")));
    let functions: Vec<_> = program
        .functions
        .rows()
        .iter()
        .map(|function| (&*function.name, function.guid, function.is_defined()))
        .collect();
    assert_eq!(
        functions,
        [
            ("main", guid("main"), true),
            ("wrap", guid("wrap"), true),
            ("make", 12, true),
            ("outside", guid("outside"), false)
        ]
    );
    assert_eq!(
        program.frames.rows(),
        [
            stack_hash([(guid("main"), 3, 5)]),
            guid("m\"2"),
            77,
            78,
            guid("a")
        ]
    );
    assert_eq!(
        (
            program.calls[CallId(0)].callee,
            program.calls[CallId(0)].copies
        ),
        (Some(FunctionId(1)), 2)
    );
    assert_eq!(
        program
            .contexts
            .rows()
            .iter()
            .map(|context| (context.alloc_type.is_cold(), context.bytes))
            .collect::<Vec<_>>(),
        [(false, 1), (true, 4096)]
    );
    assert_eq!(program.modules.rows(), [[1, 2, 3, 4, 5]]);
}

#[test]
fn a_written_program_reads_back_the_same() {
    let deep = PROGRAM.replace(
        "[\"0x4d\"]",
        &format!("[{}\"top\"]", "\"f\", ".repeat(100_000)),
    );
    for original in [program(PROGRAM), program(deep)] {
        assert!(program(written(&original)) == original);
    }
}

#[test]
fn calls_reach_functions_and_aliases_that_are_listed_far_later() {
    const COUNT: usize = 5000;
    let function = |index: usize| {
        let callee = (index + COUNT / 2) % COUNT;
        format!(
            r#"{{"calls": [{{"callee": "alias{callee}", "frames": [{index}]}}], "aliases": ["alias{index}"], "name": "f{index}"}}"#
        )
    };
    let functions = Vec::from_iter((0..COUNT).map(function)).join(",");
    let text = format!(r#"{{"before": [{{}}], "functions": [{functions}], "after": 1}}"#);
    let program = program(&*text);
    assert_eq!(
        (program.functions.len(), program.calls.len()),
        (COUNT, COUNT)
    );
    for (id, call) in program.calls.iter() {
        let callee = FunctionId((id.0 + COUNT as u32 / 2) % COUNT as u32);
        assert_eq!((call.caller, call.callee), (FunctionId(id.0), Some(callee)));
        assert_eq!(program.frames[program.call_frames[id][0]], u64::from(id.0));
    }
    let error = refusal(&[file(
        "program",
        text.replace("[3000]", "[]").replace("[4500]", "[]"),
    )]);
    assert_eq!(error.position.as_deref(), Some("functions[3000].calls[0]"));
    assert!(
        refusal(&[file("program", text.replace("\"after\"", "\"functions\""))])
            .cause
            .contains("duplicate")
    );
}

#[test]
fn mistakes_are_named_with_their_place() {
    for (right, wrong, place, cause) in [
        (
            r#""name": "wrap""#,
            r#""name": "main""#,
            "functions[1]",
            "main is already defined as functions[0]",
        ),
        ("[78]", "[]", "functions[0].calls[3]", "no frames"),
        (
            r#""4096""#,
            r#""many""#,
            "functions[2].allocations[0].contexts[1]",
            "bytes",
        ),
        (
            r#""4096""#,
            "18446744073709551615",
            "functions[2].allocations[0].contexts[1]",
            "2^63",
        ),
        (
            r#""a""#,
            r#""a:1:4294967296""#,
            "functions[2].allocations[0]",
            "32 bits",
        ),
        (r#""notcold""#, r#""warm""#, "line 7", "warm"),
        (r#""callee": null"#, r#""calee": null"#, "line 4", "callee"),
        (r#""77""#, r#""99999999999999999999""#, "line 4", "64 bits"),
    ] {
        let error = refusal(&[file("program", PROGRAM.replace(right, wrong))]);
        assert!(
            error.position.as_ref().unwrap().starts_with(place) && error.cause.contains(cause),
            "{error}"
        );
    }
    assert_eq!(
        refusal(&[file("one", PROGRAM), file("two", format!("{PROGRAM} "))]).code,
        "several_programs"
    );
}
