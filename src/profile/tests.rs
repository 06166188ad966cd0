use proptest::prelude::*;

use super::*;
use crate::formats::bitstream::tests::seeded;

pub const DEFAULT: Thresholds = Thresholds {
    lifetime: 200.0,
    density: 0.05,
};

pub fn counters(cold: bool, bytes: u64) -> Counters {
    Counters {
        allocations: 1,
        bytes,
        lifetime_ms: if cold { 300_000 } else { 10 },
        access_density: if cold { 0 } else { 900 },
    }
}

/// Frames are `function:line`, innermost first. A `+` joins an inlined frame to the next.
pub fn frames(builder: &mut ProfileBuilder, stack: &str) -> Vec<LocationId> {
    let frame = |text: &str| {
        let (name, line) = text.trim_end_matches([' ', '+']).split_once(':').unwrap();
        let function = builder.named(name);
        builder.location(Location {
            function,
            line_offset: line.parse().unwrap(),
            column: 1,
            inlined: text.ends_with('+'),
        })
    };
    stack.split_inclusive([' ', '+']).map(frame).collect()
}

/// Rows are a stack, whether it is cold, and its bytes.
pub fn builder(contexts: &[(&str, bool, u64)]) -> ProfileBuilder {
    let mut builder = ProfileBuilder::default();
    for &(stack, cold, bytes) in contexts {
        list(
            &mut builder,
            stack.split(':').next().unwrap(),
            stack,
            counters(cold, bytes),
        );
    }
    builder.end_file();
    builder
}

pub fn profile(contexts: &[(&str, bool, u64)]) -> Profile {
    builder(contexts).finish().unwrap()
}

fn list(builder: &mut ProfileBuilder, record: &str, stack: &str, counters: Counters) {
    let frames = frames(builder, stack);
    let stack = builder.stack(&frames).unwrap();
    builder.list(hash::guid(record), stack, counters);
}

fn codes(profile: &Profile) -> Vec<String> {
    health::check(profile, DEFAULT, false)
        .into_iter()
        .map(|warning| warning.code)
        .collect()
}

#[test]
fn a_context_counts_once_however_many_records_list_it() {
    let cases: [(&str, &str, &[&str], u64); 6] = [
        (
            "every inlined function",
            "a:1+b:1+c:1 main:1",
            &["c", "a", "b"],
            8,
        ),
        ("the outermost alone", "a:1+b:1 main:1", &["b"], 8),
        ("a stranger alone", "a:1 main:1", &["x"], 8),
        (
            "two entries in each record",
            "a:1+b:1 main:1",
            &["b", "b", "a", "a"],
            16,
        ),
        (
            "inlined into itself",
            "a:1+a:2+b:1 main:1",
            &["a", "a", "b"],
            8,
        ),
        (
            "inlined into itself, typed once",
            "a:1+a:2 main:1",
            &["a"],
            8,
        ),
    ];
    for (name, stack, records, bytes) in cases {
        let mut builder = ProfileBuilder::default();
        for record in records.iter() {
            list(&mut builder, record, stack, counters(true, 8));
        }
        builder.end_file();
        let sizes: Vec<_> = builder
            .finish()
            .unwrap()
            .samples
            .rows()
            .iter()
            .map(|sample| sample.counters.bytes)
            .collect();
        assert_eq!(sizes, [bytes], "{name}");
    }
}

#[test]
fn equal_frames_of_opposite_types_add_up_before_classifying() {
    let (cold, hot) = (("a:1 main:1", true, 64), ("a:1 main:1", false, 8));
    let merged = profile(&[cold, hot]);
    assert_eq!(merged, profile(&[hot, cold]));
    let sum = Counters {
        allocations: 2,
        bytes: 72,
        lifetime_ms: 300_010,
        access_density: 900,
    };
    assert_eq!(
        merged.samples.rows(),
        [Sample {
            counters: sum,
            obstacle: None
        }]
    );
    assert!(!DEFAULT.is_cold(&sum));
}

#[test]
fn stacks_that_differ_only_in_inlining_are_one_context() {
    let rows = [
        ("a:1 b:1 main:1", true, 1),
        ("a:1 b:1 main:2", true, 2),
        ("a:1+b:1 main:1", true, 4),
    ];
    let merged = profile(&rows);
    assert_eq!(merged, profile(&[rows[2], rows[1], rows[0]]));
    let summary = merged.stacks.iter().map(|(id, stack)| {
        (
            merged.runs(stack).count(),
            merged.samples[id].counters.bytes,
        )
    });
    assert_eq!(summary.collect::<Vec<_>>(), [(2, 5), (3, 2)]);
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Few frames, so that one address's frames often start another's, or equal two others' but for inlining.
    #[test]
    fn stacks_of_addresses_add_up_as_their_frames_do(
        addresses in prop::collection::vec(prop::collection::vec(0..3u8, 1..16), 6),
        stacks in prop::collection::vec(prop::collection::vec((0..6u32).prop_map(AddressId), 1..4), 1..30),
        shortened in any::<bool>(),
        also_listed in 0..3usize,
    ) {
        let chain = |lines: &Vec<u8>| {
            let kept = if shortened { lines.len().min(1 + lines.len() % 2) } else { lines.len() };
            Vec::from_iter(lines[..kept].iter().map(|line| format!("f:{line}"))).join("+")
        };
        let chains: Arena<AddressId, _> = addresses.iter().map(chain).collect();
        let text = |stack: &Vec<AddressId>| Vec::from_iter(stack.iter().map(|&address| chains[address].as_str())).join(" ");
        let gathered = |stacks: &[Vec<AddressId>]| {
            let mut builder = ProfileBuilder::default();
            for stack in stacks {
                list(&mut builder, "f", &text(stack), counters(true, 8));
                builder.end_file();
            }
            builder
        };
        let expected = gathered(&stacks).finish().unwrap();

        let (listed, raw) = stacks.split_at(also_listed.min(stacks.len()));
let mut builder = gathered(listed);
let mut by_address = Lists::default();
        for chain in chains.rows().iter() { by_address.push(frames(&mut builder, chain)); }
        let seen = Observation { obstacle: None, ending: Ending::Whole, identity: 0 };
        let observed = raw.iter().map(|stack| Observed { stack, counters: counters(true, 8), seen });
        builder.observe(&by_address, &Vec::from_iter(observed)).unwrap();
        let found = builder.finish().unwrap();

        let spelt = |profile: &Profile| -> Vec<(Vec<Location>, Counters)> {
            let locations = |stack: &[LocationId]| stack.iter().map(|&frame| profile.locations[frame]).collect();
            profile.stacks.iter().map(|(id, stack)| (locations(stack), profile.samples[id].counters)).collect()
        };
        prop_assert_eq!(spelt(&found), spelt(&expected));
    }
}

#[test]
fn sizes_that_would_overflow_a_total_are_refused() {
    let error = builder(&[("a:1", true, u64::MAX), ("a:2", true, 2)])
        .finish()
        .unwrap_err();
    assert!(error.cause.contains("2^63"), "{error}");

    let mut damaged = profile(&[("a:1", true, 1)]);
    let mut stored = Vec::new();
    damaged.samples.rows_mut()[0].counters.bytes = u64::MAX;
    stored.extend(crate::store::profile::encode(&damaged));
    assert_eq!(
        crate::store::profile::decode(&stored).unwrap_err().code,
        "damaged_results"
    );
}

#[test]
fn names_lose_the_suffixes_that_later_passes_add() {
    for (name, canonical) in [
        ("f.llvm.123", "f"),
        ("f.part.0.llvm.77", "f"),
        ("f.__uniq.12.llvm.9", "f.__uniq.12"),
        ("f.llvm.3.part.1", "f"),
        ("f.resume.llvm.1", "f"),
        ("f.memprof.1", "f"),
        ("f.other.1", "f.other.1"),
    ] {
        assert_eq!(canonical_name(name), canonical);
    }
}

#[test]
fn shared_starts_are_found_at_every_length() {
    let stack: Vec<_> = (0..40).map(LocationId).collect();
    for changed in 0..40 {
        let mut other = stack.clone();
        other[changed] = LocationId(99);
        assert_eq!(
            (
                shared_start(&stack, &other),
                shared_start(&stack, &stack[..changed])
            ),
            (changed, changed)
        );
    }
}

#[test]
fn suggested_thresholds_make_something_cold_and_leave_something_notcold() {
    // Lifetime in milliseconds, density and bytes, for two contexts.
    for rows in [
        [(20, 7, 4096), (0, 15_000, 409_600)],
        [(0, 30_000, 8), (0, 9_000_000, 8)],
        [(900_000, 80, 8), (900_000, 8000, 8)],
    ] {
        let mut builder = ProfileBuilder::default();
        for (stack, (lifetime_ms, access_density, bytes)) in
            ["a:1 main:1", "a:1 main:2"].into_iter().zip(rows)
        {
            list(
                &mut builder,
                "a",
                stack,
                Counters {
                    allocations: 1,
                    bytes,
                    lifetime_ms,
                    access_density,
                },
            );
        }
        builder.end_file();
        let profile = builder.finish().unwrap();
        let [warning] = &health::check(&profile, DEFAULT, false)[..] else {
            panic!("{rows:?}")
        };
        let value = |key: &str| {
            warning
                .remedy
                .split(key)
                .nth(1)
                .unwrap()
                .split([' ', ','])
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        let suggested = Thresholds {
            lifetime: value("cold_lifetime="),
            density: value("cold_density="),
        };
        let types: Vec<_> = profile
            .samples
            .rows()
            .iter()
            .map(|sample| suggested.is_cold(&sample.counters))
            .collect();
        assert_eq!(types, [true, false], "{}", warning.remedy);
        assert_eq!(health::check(&profile, suggested, false), []);
    }
}

#[test]
fn stacks_of_the_runtimes_full_length_are_cut_short_unless_they_reach_main() {
    let deep = |calls: usize, top: &str| format!("a:1 {}{top}", "f:1 ".repeat(calls - 2));
    for (stack, cut) in [
        (deep(29, "f:1"), true),
        (deep(26, "f:1"), true),
        (deep(29, "main:1"), false),
        (deep(9, "worker:1"), false),
    ] {
        let profile = profile(&[(&stack, true, 8)]);
        assert_eq!(profile.is_cut_short(SampleId(0)), cut, "{stack}");
        assert_eq!(
            codes(&profile),
            Vec::from_iter(cut.then_some("stacks_cut_short")),
            "{stack}"
        );
    }
}

#[test]
fn stacks_of_one_call_each_point_to_missing_frame_pointers() {
    assert_eq!(
        codes(&profile(&[("a:1", true, 8), ("b:1+c:1", true, 8)])),
        ["missing_frame_pointers"]
    );
    assert_eq!(
        codes(&profile(&[("a:1", true, 8), ("b:1 main:1", true, 8)])),
        [""; 0]
    );
}

#[test]
fn the_first_stored_version_stays_readable() {
    let profile = crate::store::profile::decode(include_bytes!(
        "../../tests/fixtures/profiles/stored-v1.bin"
    ))
    .unwrap();
    assert_eq!(
        profile.locations.rows(),
        [Location {
            function: 7,
            line_offset: 2,
            column: 64,
            inlined: true
        }]
    );
    let counters = Counters {
        allocations: 1,
        bytes: 64,
        lifetime_ms: 5,
        access_density: 6,
    };
    assert_eq!(
        profile.samples.rows(),
        [Sample {
            counters,
            obstacle: Some(Obstacle::ModuleNotUploaded)
        }]
    );
    assert_eq!(
        (profile.stacks.items(), profile.endings.rows()),
        (&[LocationId(0); 2][..], &[Ending::AtLimit][..])
    );
    assert_eq!(
        (profile.site_roles.rows(), profile.callees.items()),
        (
            &[SiteRole::Call][..],
            &[Callee::Indirect, Callee::Direct(8)][..]
        )
    );
    assert_eq!(profile.tail_calls, [(8, 7)]);
    assert_eq!(
        profile.symbols[&7],
        Symbol {
            name: "f".into(),
            file: "f.c".into(),
            first_line: 9
        }
    );
    assert_eq!(
        crate::store::profile::decode(&[4]).unwrap_err().code,
        "unsupported_version"
    );
}
