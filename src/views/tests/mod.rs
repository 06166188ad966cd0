mod scopes;
mod sweep;

use serde_json::{Value, json};

use super::*;
use crate::analysis::graphs::STAGES;
use crate::analysis::tests::{analyze_with, fold, spelt};
use crate::analysis::upload::Upload;
use crate::analysis::{self, Extras, Options, Progress, Threshold};
use crate::error::Error;
use crate::formats::{InputFile, Limits};
use crate::program::Program;
use crate::program::testing::{Shape, Source};
use crate::replay::Score;
use crate::store;

const RUNS: &str = "main>a>wrap>make cold 1000; main>b>wrap>make notcold 10; main>c?>wrap>make cold 300; main#2>c?>wrap>make notcold 2; \
                    main>r>r>r>other cold 50; main#2>r>r>r>other notcold 5";

fn job(program: &Program) -> HeapViews {
    let extras = Extras {
        other_planner: true,
        graphs: true,
    };
    HeapViews::new(analyze_with(program, &fold(), extras).0)
}

fn text(heap: &HeapViews, view: View) -> Result<String, Error> {
    let mut out = Vec::new();
    heap.render(&view, &mut out)
        .map(|()| String::from_utf8(out).unwrap())
}

pub fn json(heap: &HeapViews, view: View) -> Value {
    serde_json::from_str(&text(heap, view).unwrap()).unwrap()
}

pub fn graph(set: impl FnOnce(&mut GraphQuery)) -> View {
    let mut query = GraphQuery::default();
    set(&mut query);
    View::Graph(GraphFormat::Json, query)
}

fn query<T: serde::de::DeserializeOwned>(parameters: Value) -> T {
    serde_json::from_value(parameters).unwrap()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

fn count(rows: &Value, is_counted: impl Fn(&Value) -> bool) -> usize {
    rows.as_array()
        .unwrap()
        .iter()
        .filter(|row| is_counted(row))
        .count()
}

#[test]
fn stages_show_backedges_then_clones_then_hints() {
    let heap = job(&spelt(RUNS));
    for (index, stage) in STAGES.into_iter().enumerate() {
        let graph = json(&heap, graph(|query| query.stage = Some(stage.into())));
        assert_eq!(
            count(&graph["edges"], |edge| edge["backedge"] == true),
            if index == 0 { 1 } else { 2 },
            "{stage}"
        );
        assert_eq!(
            count(&graph["nodes"], |node| !node["original"].is_null()) > 0,
            index > 0,
            "{stage}"
        );
        assert_eq!(
            count(&graph["nodes"], |node| node["hint"] == "cold"),
            if index < 3 { 0 } else { 2 },
            "{stage}"
        );
        assert_eq!(
            count(&graph["nodes"], |node| node["label"] == "indirect call"
                && node["type"] == "both"),
            1,
            "{stage}"
        );
        assert_eq!(graph["shown"]["cold_bytes"], 1350, "{stage}");
    }
}

#[test]
fn graphs_are_scoped_and_say_what_they_leave_out() {
    let heap = job(&spelt(RUNS));
    let heaviest = json(&heap, graph(|query| query.max_nodes = Some(3)));
    assert_eq!(
        column(&heaviest["nodes"], "label"),
        json!(["make", "wrap", "a"])
    );
    assert_eq!(
        (
            &heaviest["omitted"]["contexts"],
            &heaviest["omitted"]["cold_bytes"]
        ),
        (&json!(5), &json!(350))
    );
    assert_eq!(
        json(&heap, graph(|query| query.function = Some("r".into())))["shown"]["cold_bytes"],
        50
    );
    assert_eq!(
        json(&heap, graph(|query| query.allocation = Some(0)))["shown"]["cold_bytes"],
        1300
    );
    assert_eq!(
        json(&heap, graph(|query| query.context = Some(1)))["shown"]["notcold_bytes"],
        10
    );
}

#[test]
fn bad_queries_are_refused_by_name() {
    let heap = job(&spelt(RUNS));
    let list = |query| View::Contexts(query);
    for (view, code) in [
        (
            graph(|query| query.stage = Some("merged".into())),
            "invalid_query",
        ),
        (graph(|query| query.max_nodes = Some(0)), "invalid_query"),
        (graph(|query| query.context = Some(6)), "not_found"),
        (
            graph(|query| query.function = Some("nobody".into())),
            "not_found",
        ),
        (
            list(ListQuery {
                cursor: Some("99".into()),
                ..ListQuery::default()
            }),
            "invalid_query",
        ),
        (
            list(ListQuery {
                outcome: Some("lost".into()),
                ..ListQuery::default()
            }),
            "invalid_query",
        ),
        (graph(|query| query.lit = Some(6)), "not_found"),
        (graph(|query| query.frame = Some("0.9".into())), "not_found"),
        (
            graph(|query| query.frame = Some("main".into())),
            "not_found",
        ),
        (
            View::Icicle(query(json!({"width": "wide"}))),
            "invalid_query",
        ),
        (
            View::Sweep(query(json!({"target_percent": 101}))),
            "invalid_query",
        ),
        (View::Functions(query(json!({"limit": 0}))), "invalid_query"),
        (View::Flat, "wrong_job_kind"),
    ] {
        assert!(
            matches!(text(&heap, view.clone()), Err(Error::Input(error)) if error.code == code),
            "{view:?}"
        );
    }
}

#[test]
fn lists_are_paged_heaviest_first() {
    let heap = job(&spelt(RUNS));
    let first = json(
        &heap,
        View::Contexts(ListQuery {
            limit: Some(4),
            ..ListQuery::default()
        }),
    );
    assert_eq!(
        column(&first["items"], "outcome"),
        json!(["hinted", "indirect_call", "hinted", "notcold"])
    );
    let cursor = first["next_cursor"].as_str().map(String::from);
    let second = json(
        &heap,
        View::Contexts(ListQuery {
            cursor,
            ..ListQuery::default()
        }),
    );
    assert_eq!(
        (column(&second["items"], "bytes"), &second["next_cursor"]),
        (json!([5, 2]), &Value::Null)
    );
    let missed = json(
        &heap,
        View::Allocations(ListQuery {
            outcome: Some("missed".into()),
            ..ListQuery::default()
        }),
    );
    assert_eq!(
        column(&missed["items"], "outcomes"),
        json!([{"notcold": 12, "hinted": 1000, "indirect_call": 300}])
    );
}

#[test]
fn the_icicle_adds_up() {
    let nodes = &json(&job(&spelt(RUNS)), View::Icicle(Default::default()))["nodes"];
    assert_eq!(
        column(nodes, "short_name").as_array().unwrap()[..5],
        ["all", "main", "a", "wrap", "make"]
    );
    assert_eq!(
        (
            &nodes[0]["bytes"],
            &nodes[0]["cold_bytes"],
            &nodes[0]["hinted_bytes"]
        ),
        (&json!(1367), &json!(1350), &json!(1050))
    );
}

#[test]
fn names_stay_text_in_pictures() {
    let mut program = spelt(RUNS);
    for function in program.functions.rows_mut().iter_mut() {
        function.name = "<img src=x>\"];\\\u{1}".into();
    }
    let draw = |format| text(&job(&program), View::Graph(format, GraphQuery::default())).unwrap();
    assert!(draw(GraphFormat::Dot).contains("label=\"<img src=x>\\\"];\\\\\u{fffd}"));
    let svg = draw(GraphFormat::Svg);
    assert!(svg.contains("&lt;img src=x&gt;") && !svg.contains("<img") && !svg.contains('\u{1}'));
}

#[test]
fn any_graph_can_be_laid_out() {
    for seed in 0..40 {
        let program = Source::random(
            seed,
            Shape {
                functions: 1 + seed as usize % 7,
                runs: seed as usize,
                oddities: true,
                cycles: true,
            },
        )
        .compile()
        .0;
        let svg = text(
            &job(&program),
            View::Graph(
                GraphFormat::Svg,
                GraphQuery {
                    max_nodes: Some(20),
                    ..GraphQuery::default()
                },
            ),
        );
        assert!(svg.unwrap().ends_with("</svg>"), "seed {seed}");
    }
}

#[test]
fn a_diff_names_what_changed_and_replays_the_older_plan() {
    let before = job(&spelt(
        "main>a>make cold 100; main>b>make notcold 10; main>c>make cold 7; main>d>make cold 3",
    ));
    let after = job(&spelt(
        "main>a>make cold 150; main>b>make notcold 10; main>c>make notcold 7; main>e>f>make cold 40; main>f>make notcold",
    ));
    let diff = json!(before.diff(&after, &DiffQuery::default()).unwrap());
    let amounts = [
        "appeared",
        "vanished",
        "grew",
        "shrank",
        "changed_type",
        "clones_gained",
        "clones_lost",
    ]
    .map(|list| diff[list]["amount"].clone());
    assert_eq!(amounts, [41, 3, 50, 0, 7, 1, 0]);
    assert_eq!(
        (
            &diff["replayed"]["hinted_bytes"],
            &diff["replayed"]["wrongly_cold_bytes"]
        ),
        (&json!(150), &json!(7))
    );
}

#[test]
fn stored_results_come_back_whole_and_damage_is_noticed() {
    let program = Source::random(
        3,
        Shape {
            functions: 9,
            runs: 60,
            oddities: true,
            cycles: true,
        },
    )
    .compile()
    .0;
    let heap = job(&program).analysis;
    let mut bytes = Vec::new();
    store::encode(
        &Analysis::Heap(Box::new(job(&program).analysis)),
        &mut bytes,
    )
    .unwrap();
    let Ok(Analysis::Heap(back)) = store::decode(&bytes) else {
        panic!("not decoded")
    };
    assert!(
        (&back.program, &back.plan, &back.stages, &back.outcomes)
            == (&heap.program, &heap.plan, &heap.stages, &heap.outcomes)
    );
    let middle = bytes.len() / 2;
    assert!(store::decode(&bytes[..middle]).is_err());
    bytes[middle] ^= 4;
    assert!(store::decode(&bytes).is_err());
}

fn example(options: &Options) -> HeapViews {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mail.yaml").into();
    let upload = analysis::upload::read(
        &[InputFile {
            name: "mail.yaml".into(),
            path,
        }],
        Limits::default(),
    )
    .unwrap();
    job_on(upload, options).0
}

fn job_on(upload: Upload, options: &Options) -> (HeapViews, Score) {
    let extras = Extras {
        other_planner: false,
        graphs: true,
    };
    let (analysis, findings) =
        analysis::analyze(upload, options, extras, &Progress::silent()).unwrap();
    let Analysis::Heap(heap) = analysis else {
        panic!("it is a heap profile")
    };
    (HeapViews::new(*heap), findings.score)
}

#[test]
fn a_flip_at_the_threshold_is_noise() {
    let with_lifetime = |seconds: f64| {
        let options = Options {
            cold_lifetime: Threshold::Fixed(seconds),
            ..fold()
        };
        example(&options)
    };
    // The example's messages live for a little over 300 seconds.
    let before = with_lifetime(295.0);
    for (cold_lifetime, noise) in [(370.0, true), (2000.0, false)] {
        let after = with_lifetime(cold_lifetime);
        let diff = json!(before.diff(&after, &DiffQuery::default()).unwrap());
        assert_eq!(
            column(&diff["changed_type"]["items"], "noise"),
            json!([noise, noise])
        );
    }
}
