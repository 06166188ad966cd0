use std::io::Write;

use super::*;
use crate::error::Error;

pub fn tar(files: &[File]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn compressed(bytes: &[u8]) -> [File; 3] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(bytes).unwrap();
    [
        file("gzip", gzip.finish().unwrap()),
        file("zstd", zstd::encode_all(bytes, 1).unwrap()),
        file("xz", liblzma::encode_all(bytes, 0).unwrap()),
    ]
}

fn within(limits: Limits, file: File) -> Result<(), String> {
    on_disk(&[file], |files| read(files, limits))
        .map(drop)
        .map_err(|error| error.code.to_string())
}

#[test]
fn packing_changes_nothing() {
    let names = [
        "clang22-v5.memprofraw",
        "clang22-v5.debug.xz",
        "profdata22-v4.yaml",
        "profdata22-v3.memprofdata",
    ];
    let (archive, expected) = (file("tar", tar(&fixtures(&names))), profile_of(&names));
    for packed in compressed(&archive.1)
        .into_iter()
        .chain([file("nested", tar(std::slice::from_ref(&archive))), archive])
    {
        assert_eq!(
            merged(std::slice::from_ref(&packed)),
            expected,
            "{}",
            packed.0
        );
    }
    for (name, once) in compressed(&fixture("profdata22-v4.yaml").1) {
        assert_eq!(
            merged(&[file(&name, once.repeat(2))]),
            profile_of(&["profdata22-v4.yaml", "profdata22-v4.memprofdata"]),
            "{name} joined to itself"
        );
    }
}

#[test]
fn an_archive_may_hold_other_files_but_no_damaged_ones() {
    let strangers = [file("README", "notes"), file("empty.profraw", "")];
    let warnings = upload(&[file(
        "all.tar",
        tar(&[&strangers[..], &[fixture("named.yaml")]].concat()),
    )])
    .unwrap()
    .warnings;
    assert!(
        ["all.tar(README)", "all.tar(empty.profraw)"]
            .iter()
            .all(|name| warnings[0].message.contains(name)),
        "{warnings:?}"
    );
    assert_eq!(
        refusal(&[file("all.tar", tar(&strangers))]).code,
        "unknown_format"
    );
    let error = refusal(&[file(
        "all.tar",
        tar(&fixtures(&[
            "named.yaml",
            "awkward/good-bad-count.memprofraw",
        ])),
    )]);
    assert_eq!(
        error.file.unwrap(),
        "all.tar(awkward/good-bad-count.memprofraw)"
    );
}

#[test]
fn what_expands_past_the_limit_is_refused() {
    let padded = [fixture("named.yaml").1, b"# padding\n".repeat(100_000)].concat();
    let archive = tar(&[file("padded", padded.clone())]);
    let unread = tar(&[fixture("named.yaml"), file("zeros", vec![0; 1_000_000])]);
    let [roomy, tight] = [1_010_000, 990_000].map(|expanded_bytes| Limits {
        expanded_bytes,
        ..Limits::default()
    });
    for bytes in [padded, archive, unread] {
        for packed in compressed(&bytes).into_iter().chain([file("plain", bytes)]) {
            assert_eq!(within(roomy, packed.clone()), Ok(()));
            assert_eq!(within(tight, packed), Err("expanded_too_large".into()));
        }
    }
}

#[test]
fn members_and_layers_are_limited() {
    let archive = file("tar", tar(&fixtures(&["named.yaml"; 3])));
    assert_eq!(
        within(
            Limits {
                files: 4,
                ..Limits::default()
            },
            archive.clone()
        ),
        Ok(())
    );
    assert_eq!(
        within(
            Limits {
                files: 3,
                ..Limits::default()
            },
            archive
        ),
        Err("too_many_files".into())
    );
    let onion = (0..6).fold(fixture("named.yaml").1, |bytes, _| {
        zstd::encode_all(&bytes[..], 1).unwrap()
    });
    assert_eq!(refusal(&[file("onion", onion)]).code, "too_deep");
}

#[test]
fn a_file_that_cannot_be_opened_is_the_machines_fault() {
    let missing = InputFile {
        name: "gone".into(),
        path: tempfile::tempdir().unwrap().path().join("gone"),
    };
    assert!(
        matches!(read(&[missing], Limits::default()), Err(Error::Io(error)) if error.to_string().starts_with("gone: "))
    );
}

#[test]
fn links_are_named_and_pax_sparse_files_refused() {
    let (_, profile) = fixture("profdata22-v3.memprofdata");
    let pack = |kind, extension: Option<&str>| {
        let mut archive = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_ustar();
        header.set_size(profile.len() as u64);
        archive
            .append_data(&mut header, "profile", &profile[..])
            .unwrap();
        archive
            .append_pax_extensions(extension.map(|key| (key, &b"1"[..])))
            .unwrap();
        header.set_size(0);
        header.set_entry_type(kind);
        archive
            .append_link(&mut header, "second", "profile")
            .unwrap();
        [file("all.tar", archive.into_inner().unwrap())]
    };
    for kind in [tar::EntryType::Link, tar::EntryType::Symlink] {
        let warnings = upload(&pack(kind, None)).unwrap().warnings;
        assert_eq!(
            warnings[0].message,
            "passed over all.tar(second) (it is a link)"
        );
    }
    let sparse = refusal(&pack(tar::EntryType::Regular, Some("GNU.sparse.major")));
    assert!(sparse.cause.contains("sparse"), "{sparse}");
}

#[test]
fn a_file_that_is_sent_twice_counts_once() {
    let once = [
        "clang22-v5.memprofraw",
        "clang22-v5.debug.xz",
        "profdata22-v4.yaml",
        "profdata22-v3.memprofdata",
    ];
    let has_warning = |names: &[&str]| {
        let warnings = upload(&fixtures(names)).unwrap().warnings;
        warnings
            .iter()
            .any(|warning| warning.code == "duplicate_file")
    };
    assert!(!has_warning(&once));
    for name in once {
        let twice = [&once[..], &[name]].concat();
        assert!(has_warning(&twice), "{name}");
        assert_eq!(profile_of(&twice), profile_of(&once), "{name}");
    }
    let program = r#"{"functions": [{"name": "main"}]}"#;
    for text in [
        program,
        "Contexts:\n  - Guid: 1\n    TotalRootEntryCount: 1\n    Counters: [1]\n",
    ] {
        let read = upload(&[file("a", text), file("b", text)]).unwrap();
        assert_eq!(read.warnings[0].code, "duplicate_file");
    }
}

#[test]
fn a_build_folder_s_other_files_are_passed_over() {
    let library = format!("!<arch>\n{:16}{:32}{:<10}`\n\x7fELF", "zlib.o/", 0, 4);
    let others = [
        file("libz.a", library),
        file("libthin.a", "!<thin>\n"),
        file(
            "compile_commands.json",
            r#"[{"directory": "/b", "file": "a.c"}]"#,
        ),
        file("CMakePresets.json", r#"{"version": 3}"#),
    ];
    let name = "profdata22-v3.memprofdata";
    for other in others {
        let read = upload(&[file("build.tar", tar(&[other.clone(), fixture(name)]))]).unwrap();
        assert!(read.objects.is_empty() && read.contextual.is_empty());
        assert_eq!(read.profile.unwrap(), profile_of(&[name]));
        assert!(
            read.warnings[0].message.contains(&other.0),
            "{:?}",
            read.warnings
        );
    }
}
