use super::*;
use crate::formats::tests::profile_of;
use crate::profile::tests::{DEFAULT, builder, frames, profile};
use crate::profile::{AllocType, Obstacle, Thresholds};

/// Sorted, as `caller>callee/frames`; an indirect callee is `?`.
fn calls(program: &Program) -> Vec<String> {
    let name = |id: FunctionId| &*program.functions[id].name;
    let describe = |(id, call): (_, &crate::program::Call)| {
        format!(
            "{}>{}/{}",
            name(call.caller),
            call.callee.map_or("?", name),
            program.call_frames[id].len()
        )
    };
    Vec::from_iter(std::collections::BTreeSet::from_iter(
        program.calls.iter().map(describe),
    ))
}

#[test]
fn runs_of_inlined_frames_are_calls() {
    let profile = profile(&[
        ("new:1+make:1 in:1+wrap:1 main:1", true, 64),
        ("new:1+make:1 in:1+wrap:1 main:2", false, 8),
    ]);
    let Derived {
        program,
        placements,
        warnings,
        ..
    } = derive(&profile, &DEFAULT.classify(&profile));
    assert_eq!(calls(&program), ["main>wrap/1", "wrap>make/2"]);
    assert_eq!(program.allocation_frames.items().len(), 2);
    let contexts =
        [(AllocType::Cold, 64, 0), (AllocType::Notcold, 8, 1)].map(|(alloc_type, bytes, id)| {
            Context {
                alloc_type,
                bytes,
                sample: Some(SampleId(id)),
            }
        });
    assert_eq!(program.contexts.rows(), contexts);
    assert_eq!(placements.rows(), [Placement::Planned; 2]);
    assert!(
        warnings[0]
            .message
            .starts_with("3 of 3 calls were assumed direct"),
        "{warnings:?}"
    );
}

#[test]
fn a_settled_context_is_left_out_but_still_shows_an_indirect_call() {
    let profile = profile(&[
        ("a:1 run:1 main:1", true, 1),
        ("a:1 run:1 main:2", false, 2),
        ("b:1 run:1 other:1", true, 4),
    ]);
    let Derived {
        program,
        placements,
        ..
    } = derive(&profile, &DEFAULT.classify(&profile));
    assert_eq!(calls(&program), ["main>run/1", "run>?/1"]);
    for (sample, &placement) in placements.iter() {
        assert_eq!(
            placement == Placement::Settled,
            profile.samples[sample].counters.bytes == 4
        );
    }
}

#[test]
fn every_inlined_copy_of_an_indirect_call_is_indirect() {
    let profile = profile(&[
        ("a:1 run:1 main:1", true, 1),
        ("a:1 run:1 main:2", false, 2),
        ("b:1 run:1+main:3", true, 4),
    ]);
    assert_eq!(
        calls(&derive(&profile, &DEFAULT.classify(&profile)).program),
        ["main>run/1", "run>?/1"]
    );
}

#[test]
fn listed_targets_make_a_call_indirect() {
    let mut builder = builder(&[
        ("a:1 run:1 main:1", true, 1),
        ("a:1 run:1 main:2", false, 2),
    ]);
    let site = frames(&mut builder, "run:1");
    let run = builder.named("run");
    let target = builder.named("a");
    builder.list_site(run, &site, &[target]).unwrap();
    let profile = builder.finish().unwrap();
    assert_eq!(
        calls(&derive(&profile, &DEFAULT.classify(&profile)).program),
        ["main>run/1", "run>?/1"]
    );
}

#[test]
fn debug_info_gives_tail_calls_aliases_and_indirect_calls_with_any_kind_of_profile() {
    for file in [
        "clang22-v5.memprofraw",
        "profdata22-v3.memprofdata",
        "profdata22-v4.yaml",
    ] {
        let profile = profile_of(&[file, "clang22-v5.debug.xz"]);
        let Derived {
            program,
            placements,
            warnings,
            ..
        } = derive(
            &profile,
            &Thresholds {
                lifetime: 1.0,
                ..DEFAULT
            }
            .classify(&profile),
        );
        let calls = calls(&program);
        for call in [
            "main>_Z4taili/1",
            "_Z4taili>_Z3midi/0",
            "main>aliasee/1",
            "_Z4makeP5Makeri>?/1",
        ] {
            assert!(
                calls.iter().any(|listed| listed == call),
                "{file} lacks {call}: {calls:?}"
            );
        }
        assert_eq!(warnings, [], "{file}");
        let obstructed = profile.samples.iter().filter(|&(id, _)| {
            placements[id] == Placement::Obstructed && !profile.stacks[id].is_empty()
        });
        let obstructed: Vec<_> = obstructed
            .map(|(_, sample)| (sample.obstacle, sample.counters.bytes))
            .collect();
        assert_eq!(
            obstructed,
            [(Some(Obstacle::NotOperatorNew), 1024)],
            "{file}"
        );
    }
}
