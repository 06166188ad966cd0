//! Finding functions, and narrowing the views to a function or a frame.

use super::*;

#[test]
fn functions_are_found_heaviest_first_and_count_a_context_once() {
    let heap = job(&spelt(RUNS));
    let found = json(
        &heap,
        View::Functions(query(json!({"search": "R", "limit": 2}))),
    );
    assert_eq!(column(&found["items"], "short_name"), json!(["wrap", "r"]));
    assert_eq!(column(&found["items"], "missed_bytes"), json!([300, 0]));
    assert_eq!(column(&found["exact"], "bytes"), json!([55]));
    assert_eq!(found["total"], 3);
}

#[test]
fn a_node_has_the_type_of_all_its_contexts() {
    let heap = job(&spelt("main>a>make cold 900; main>b>make notcold 10"));
    for (mut scope, in_scope) in [
        (json!({"max_nodes": 2}), "both"),
        (json!({"function": "a"}), "cold"),
        (json!({"context": 0}), "cold"),
    ] {
        scope["stage"] = json!("postbuild");
        let nodes = &json(&heap, View::Graph(GraphFormat::Json, query(scope.clone())))["nodes"];
        assert_eq!(column(nodes, "type"), json!([in_scope, "cold"]), "{scope}");
        assert_eq!(
            column(&column(nodes, "whole"), "type"),
            json!(["both", "cold"])
        );
        let dot = text(&heap, View::Graph(GraphFormat::Dot, query(scope))).unwrap();
        assert!(dot.contains("mediumorchid1"));
    }
}

#[test]
fn a_lit_context_is_drawn_besides_the_heaviest() {
    let heap = job(&spelt("main>a>make cold 900; main>b>make notcold 10"));
    let scope = json!({"stage": "postbuild", "max_nodes": 2, "lit": 1});
    let nodes = &json(&heap, View::Graph(GraphFormat::Json, query(scope)))["nodes"];
    assert_eq!(column(nodes, "label"), json!(["make", "a", "b"]));
    assert_eq!(column(nodes, "lit"), json!([true, false, true]));
}

#[test]
fn a_function_above_every_node_gets_its_contexts() {
    let heap = job(&spelt(
        "main>a>make cold 900; main>b>make notcold 10; start>b>make notcold 3",
    ));
    let graph = json(&heap, graph(|query| query.function = Some("main".into())));
    assert_eq!(graph["function_is_drawn"], false);
    assert_eq!(graph["shown"]["contexts"], 2);
}

#[test]
fn a_function_with_a_node_keeps_the_contexts_that_are_settled_below_it() {
    let heap = job(&spelt(
        "load>keep>make cold 900; load#2>make cold 3; load#3>make notcold 10",
    ));
    for (max_nodes, shown) in [(50, 3), (2, 1)] {
        let scope = json!({"stage": "postbuild", "function": "load", "max_nodes": max_nodes});
        let graph = json(&heap, View::Graph(GraphFormat::Json, query(scope)));
        assert_eq!(graph["shown"]["contexts"], shown);
        assert_eq!(graph["nodes"][1]["label"], "load");
        let bytes =
            ["all", "through_its_nodes"].map(|part| graph["function"][part]["bytes"].clone());
        assert_eq!(bytes, [913, 13]);
    }
}

#[test]
fn the_icicle_picks_frames_by_its_width_and_always_shows_what_was_asked_for() {
    let heap = job(&spelt(
        "main>serve>make notcold 900; main>load>make cold 40; main>load?>parse cold 60; main#2>load?>parse notcold 5",
    ));
    for (mut scope, names) in [
        (json!({}), ["all", "main", "serve"]),
        (json!({"width": "missed_bytes"}), ["all", "main", "load"]),
        (json!({"function": "parse"}), ["all", "main", "load"]),
        (json!({"frame": "1.2"}), ["all", "main", "load"]),
    ] {
        scope["max_nodes"] = json!(3);
        let icicle = json(&heap, View::Icicle(query(scope.clone())));
        assert_eq!(
            column(&icicle["nodes"], "short_name"),
            json!(names),
            "{scope}"
        );
        assert_eq!(icicle["nodes"][0]["missed_bytes"], 60, "{scope}");
    }
}

#[test]
fn every_frame_leads_to_exactly_its_contexts() {
    let heap = job(&spelt(RUNS));
    let icicle = json(&heap, View::Icicle(Default::default()));
    for node in icicle["nodes"].as_array().unwrap() {
        let scope = json!({"frame": node["id"]});
        let listed = json(&heap, View::Contexts(query(scope.clone())));
        assert_eq!(listed["total"], node["contexts"], "{node}");
        let drawn = json(&heap, View::Graph(GraphFormat::Json, query(scope)));
        assert_eq!(drawn["shown"]["cold_bytes"], node["cold_bytes"], "{node}");
    }
}

#[test]
fn a_list_gives_the_page_that_holds_a_row() {
    let heap = job(&spelt(RUNS));
    let all = json(&heap, View::Contexts(Default::default()));
    let scope = json!({"containing": all["items"][3]["id"], "limit": 2});
    let page = json(&heap, View::Contexts(query(scope)));
    assert_eq!(
        (&page["start"], &page["items"][1]),
        (&json!(2), &all["items"][3])
    );
}
