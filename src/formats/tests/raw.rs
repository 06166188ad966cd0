use super::*;
use crate::analysis::upload::{build_id, wanted_build_ids};
use crate::error::Warning;
use crate::hash::guid;
use crate::profile::tests::DEFAULT;
use crate::profile::{Obstacle, Symbol, health};

const EXECUTABLE: &str = "awkward/good.exe.xz";
const RUN: &str = "awkward/good.memprofraw";
const GOOD_ID: &str = "f2893f34f26886566d8a681db983ae8778a17ca6";
const OTHER_ID: &str = "0d3bbc224036919aff0ddfd8a70f80fb7852ce20";

#[test]
fn every_version_symbolizes_to_what_llvm_profdata_makes() {
    for (name, ending, theirs) in [
        ("runtime18-v3", "", "runtime18-v3"),
        ("clang19-v4-hist", ".xz", "clang19-v4-hist"),
        ("clang22-v5", "", "profdata22-v4"),
        ("clang22-v5-hist", "", "clang22-v5-hist"),
        ("clang22-v5-pie", "", "clang22-v5-pie"),
    ] {
        let ours = profile_of(&[
            &format!("{name}.memprofraw{ending}"),
            &format!("{name}.debug.xz"),
        ]);
        assert_eq!(totals(&ours).0, 22, "{name}");
        assert!(
            exported(&ours) == exported(&profile_of(&[&format!("{theirs}.memprofdata")])),
            "{name}"
        );
    }
}

#[test]
fn a_debug_file_serves_as_the_executable_does() {
    let expected = profile_of(&[EXECUTABLE, RUN]);
    assert_eq!(totals(&expected), (2, 101, 101 * 4096));
    assert_eq!(
        expected.symbols[&guid("_Z3midv")],
        Symbol {
            name: "_Z3midv".into(),
            file: "app.cpp".into(),
            first_line: 4
        }
    );
    assert_eq!(profile_of(&[RUN, "awkward/good.debug.xz"]), expected);
    assert_eq!(
        profile_of(&["awkward/good.debug.xz", RUN, "awkward/good-stripped.exe.xz"]),
        expected
    );
}

#[test]
fn runs_add_up_as_files_or_joined() {
    let [executable, first, second] =
        [EXECUTABLE, RUN, "awkward/good-second-run.memprofraw"].map(fixture);
    let joined = merged(&[
        executable.clone(),
        file("both", [&first.1[..], &second.1].concat()),
    ]);
    assert_eq!(totals(&joined), (2, 202, 202 * 4096));
    assert_eq!(merged(&[second, executable, first]), joined);
}

#[test]
fn what_cannot_be_symbolized_is_refused_with_its_remedy() {
    let cases: [(&[&str], &str, &[&str]); 7] = [
        (
            &["good-stripped.exe.xz", "good.memprofraw"],
            "no_debug_info",
            &["good-stripped.exe", "unstripped", "debug file"],
        ),
        (
            &["no-frame-pointers.debug.xz", "good.memprofraw"],
            "foreign_profile",
            &[GOOD_ID, OTHER_ID],
        ),
        (&["good.memprofraw"], "missing_executable", &[GOOD_ID]),
        (
            &["gmlt-only.debug.xz", "gmlt-only.memprofraw"],
            "missing_profiling_info",
            &["-fdebug-info-for-profiling"],
        ),
        (
            &["no-build-id.debug.xz", "no-build-id.memprofraw"],
            "no_build_id",
            &["-Wl,--build-id"],
        ),
        (
            &["good.exe.xz", "good-bad-count.memprofraw"],
            "invalid_profile",
            &["good-bad-count.memprofraw at byte 0x238"],
        ),
        (&["good.exe.xz"], "no_profile", &[]),
    ];
    for (names, code, words) in cases {
        let error = refusal(
            &names
                .iter()
                .map(|name| fixture(&format!("awkward/{name}")))
                .collect::<Vec<_>>(),
        );
        assert_eq!(error.code, code, "{error}");
        assert!(
            words.iter().all(|word| error.to_string().contains(word)),
            "{error}"
        );
    }
}

#[test]
fn a_foreign_run_is_left_out_with_both_build_ids_named() {
    let [executable, matching, foreign] =
        [EXECUTABLE, RUN, "awkward/no-frame-pointers.memprofraw"].map(fixture);
    let joined = file(&foreign.0, [&foreign.1[..], &matching.1].concat());
    for files in [
        vec![foreign, executable.clone(), matching],
        vec![executable, joined],
    ] {
        let Upload {
            profile, warnings, ..
        } = upload(&files).unwrap();
        assert_eq!(profile.unwrap(), profile_of(&[EXECUTABLE, RUN]));
        let [Warning { message, .. }] = &warnings[..] else {
            panic!("{warnings:?}")
        };
        assert!(
            ["no-frame-pointers.memprofraw", GOOD_ID, OTHER_ID]
                .iter()
                .all(|word| message.contains(word)),
            "{message}"
        );
    }
}

#[test]
fn collapsed_contexts_get_a_warning_about_frame_pointers() {
    let names_the_flag = |profile| {
        health::check(&profile, DEFAULT, false)
            .iter()
            .any(|warning| warning.remedy.contains("-fno-omit-frame-pointer"))
    };
    let collapsed = profile_of(&[
        "awkward/no-frame-pointers.debug.xz",
        "awkward/no-frame-pointers.memprofraw",
    ]);
    assert_eq!(totals(&collapsed).0, 1);
    assert!(names_the_flag(collapsed));
    assert!(!names_the_flag(profile_of(&[EXECUTABLE, RUN])));
}

#[test]
fn frames_resolve_in_each_uploaded_module_and_bytes_in_others_are_counted() {
    let describe = |modules: &[&str]| {
        let profile = profile_of(&[&["libraries/app.memprofraw"], modules].concat());
        let name = |&frame| {
            profile.symbols[&profile.locations[frame].function]
                .name
                .as_str()
        };
        let rows = profile.samples.iter().map(|(id, sample)| {
            (
                sample.counters.bytes,
                profile.stacks[id]
                    .iter()
                    .map(name)
                    .collect::<Vec<_>>()
                    .join(" "),
                sample.obstacle,
            )
        });
        Vec::from_iter(std::collections::BTreeSet::from_iter(rows))
    };
    let elsewhere = Some(Obstacle::ModuleNotUploaded);

    // The last is libstdc++'s reserve for exceptions.
    let rows = |stored: &str, obstacle, other: &str| {
        [
            (24, stored.into(), obstacle),
            (300, other.into(), elsewhere),
            (1008, stored.into(), obstacle),
            (72704, String::new(), Some(Obstacle::Runtime)),
        ]
    };
    assert_eq!(
        describe(&["libraries/libstore.so", "libraries/app.debug.xz"]),
        rows("_Z12store_bufferi main", None, "main")
    );
    assert_eq!(
        describe(&["libraries/app.debug.xz"]),
        rows("main", elsewhere, "main")
    );
    assert_eq!(
        describe(&["libraries/libstore.so"])[1],
        (1032, "_Z12store_bufferi".into(), None)
    );

    let warnings = upload(&fixtures(&[
        "libraries/app.memprofraw",
        "libraries/libstore.so",
    ]))
    .unwrap()
    .warnings;
    assert_eq!(warnings[0].code, "missing_executable");

    let profile = profile_of(&[
        "libraries/app.memprofraw",
        "libraries/app.debug.xz",
        "libraries/libstore.so",
    ]);
    assert_eq!(
        profile.tail_calls,
        [(guid("_Z13store_forwardi"), guid("_Z12store_bufferi"))]
    );
}

#[test]
fn runs_with_and_without_histograms_are_refused() {
    let error = refusal(&fixtures(&[
        "clang22-v5.memprofraw",
        "clang22-v5.debug.xz",
        "clang22-v5-hist.memprofraw",
        "clang22-v5-hist.debug.xz",
    ]));
    assert_eq!(error.code, "mixed_inputs");
    assert!(
        error.cause.contains("clang22-v5.memprofraw without"),
        "{error}"
    );
}

#[test]
fn local_functions_of_one_name_get_a_warning() {
    let names = ["clang22-v5.memprofraw", "clang22-v5.debug.xz"];
    let warnings = upload(&fixtures(&names)).unwrap().warnings;
    assert!(
        warnings[0]
            .message
            .ends_with(": local (lib.cpp:13, main.cpp:4)"),
        "{warnings:?}"
    );
}

#[test]
fn build_ids_are_wanted_until_a_file_has_their_debug_info() {
    let id = |name| {
        on_disk(&[fixture(name)], |files| {
            build_id(&files[0], Limits::default())
        })
        .unwrap()
    };
    assert_eq!(
        [EXECUTABLE, RUN, "awkward/no-build-id.debug.xz"].map(id),
        [Some(GOOD_ID.into()), None, None]
    );
    let wanted = |other| {
        on_disk(&fixtures(&[RUN, other]), |files| {
            wanted_build_ids(files, Limits::default())
        })
        .unwrap()
    };
    let others = [
        "named.yaml",
        "awkward/good-stripped.exe.xz",
        "awkward/good.debug.xz",
    ];
    assert_eq!(
        others.map(|other| wanted(other).contains(&GOOD_ID.into())),
        [true, true, false]
    );
}
