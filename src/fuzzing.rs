//! Entry points for the fuzz targets. Each feeds one reader, and passes what that accepts on to the next stages.

use std::io;
use std::sync::LazyLock;

use crate::analysis::upload::Upload;
use crate::analysis::{self, Extras, Options, Progress};
use crate::error::Error;
use crate::formats::raw::{self, RawProfiles};
use crate::formats::symbols::Binary;
use crate::formats::unpack::{self, Bytes};
use crate::formats::{InputFile, Limits, ctxprof, indexed, program_json, recording, yaml};
use crate::native::linker::command::LinkCommand;
use crate::native::linker::map::LinkMap;
use crate::native::linker::response;
use crate::native::rewrite::exercise;
use crate::profile::{Classification, ProfileBuilder, Thresholds, health};
use crate::program::from_profile;
use crate::thinlto;
use crate::views::Views;

const LIMITS: Limits = Limits {
    expanded_bytes: 4 << 20,
    files: 100,
    follows_paths: false,
    skips_unknown: false,
};
const THRESHOLDS: Thresholds = Thresholds {
    lifetime: 1.0,
    density: 10.0,
};
const RUN: &[u8] = include_bytes!("../tests/fixtures/profiles/libraries/app.memprofraw");
const LIBRARY: &[u8] = include_bytes!("../tests/fixtures/profiles/libraries/libstore.so");
const SYMBOLIZED: &[u8] = include_bytes!("../tests/fixtures/profiles/profdata22-v3.memprofdata");

pub fn indexed(bytes: &[u8]) {
    let mut builder = ProfileBuilder::default();
    if indexed::read(bytes, &mut builder).is_ok() {
        use_profile(builder);
    }
}

pub fn yaml(mut bytes: &[u8]) {
    let mut builder = ProfileBuilder::default();
    if yaml::read(&mut bytes, &mut builder).is_ok() {
        use_profile(builder);
    }
}

pub fn raw(bytes: &[u8]) {
    symbolize(bytes, LIBRARY, ProfileBuilder::default(), false);
}

/// The symbolized profile has the binary examined even when its build id is no longer the raw profile's.
pub fn binary(bytes: &[u8]) {
    let mut builder = ProfileBuilder::default();
    indexed::read(SYMBOLIZED, &mut builder).unwrap();
    symbolize(RUN, bytes, builder, true);
}

pub fn recording(bytes: &[u8]) {
    if let Ok(document) = recording::Document::read(bytes)
        && let Ok((profile, _)) =
            recording::profile(vec![document], &[], &Default::default(), LIMITS)
    {
        let stored = crate::store::profile::encode(&profile);
        assert!(crate::store::profile::decode(&stored).unwrap() == profile);
        run(Upload {
            profile: Some(profile),
            ..Default::default()
        });
    }
}

pub fn program(bytes: &[u8]) {
    if let Ok(program) = program_json::read(bytes) {
        let mut text = Vec::new();
        program_json::write(&program, &mut text).unwrap();
        assert_eq!(
            program_json::read(&text).unwrap().contexts,
            program.contexts
        );
        run(Upload {
            program: Some(program),
            ..Default::default()
        });
    }
}

pub fn archive(bytes: &[u8]) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let file = InputFile {
        name: "upload".into(),
        path: FOLDER.path().join("upload"),
    };
    std::fs::write(&file.path, bytes).unwrap();
    let outcome = unpack::for_each_member(&[file], LIMITS, &mut |member| {
        Ok(member.bytes().map(drop)?)
    });
    assert!(
        !matches!(outcome, Err(Error::Io(_))),
        "bad input was blamed on the machine"
    );
}

pub fn stored(bytes: &[u8]) {
    if let Ok(profile) = crate::store::profile::decode(bytes) {
        health::check(&profile, THRESHOLDS, false);
        yaml::write(&profile, &mut io::sink()).unwrap();
    }
}

pub fn thinlto(bytes: &[u8]) {
    let mut objects = thinlto::Objects::default();
    if objects.add("object", bytes).is_ok() {
        drop(thinlto::program::derive(
            objects,
            None,
            &Classification::default(),
        ));
    }
}

/// A line of `=====` parts a profile from its decisions.
pub fn ctxprof(bytes: &[u8]) {
    const SEPARATOR: &[u8] = b"\n=====\n";
    let files = match memchr::memmem::find(bytes, SEPARATOR) {
        Some(at) => vec![&bytes[..at], &bytes[at + SEPARATOR.len()..]],
        None => vec![bytes],
    };
    let mut contextual = ctxprof::Inputs::default();
    if files
        .iter()
        .all(|file| ctxprof::recognizes(file) && contextual.add("file", file).is_ok())
    {
        run(Upload {
            contextual,
            ..Default::default()
        });
    }
}

/// The text is both the command and every response file that it names.
pub fn link_command(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let words = response::split(&text);
    assert_eq!(response::split(&response::join(&words)), words);
    let read = |name: &str| name.ends_with(".rsp").then(|| text.to_string());
    if let Ok(command) = LinkCommand::parse(&words, read) {
        let _ = command.check_supported();
    }
}

pub fn link_map(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let map = LinkMap::parse(&text, |name| name.starts_with(".text"));
    assert!(map.sections.is_sorted_by_key(|section| section.address));
    crate::native::linker::map::labels(bytes);
}

/// An object, or an archive of them.
pub fn object(bytes: &[u8]) {
    exercise::file(bytes);
}

fn run(upload: Upload) {
    let extras = Extras {
        other_planner: true,
        graphs: false,
    };
    if let Ok((analysis, findings)) =
        analysis::analyze(upload, &Options::default(), extras, &Progress::silent())
    {
        Views::new(analysis)
            .write_report(&findings, &mut io::sink())
            .unwrap();
    }
}

fn symbolize(run: &[u8], binary: &[u8], mut builder: ProfileBuilder, has_others: bool) {
    let mut raw = RawProfiles::default();
    if raw.add("run", run).is_ok()
        && let Ok(binary) = Binary::new("binary", Bytes::Owned(binary.into()))
        && raw::symbolize(
            raw,
            &[binary],
            &Default::default(),
            has_others,
            LIMITS,
            &mut builder,
        )
        .is_ok()
    {
        use_profile(builder);
    }
}

fn use_profile(builder: ProfileBuilder) {
    let Ok(profile) = builder.finish() else {
        return;
    };
    health::check(&profile, THRESHOLDS, false);
    from_profile::derive(&profile, &THRESHOLDS.classify(&profile));

    let mut stored = Vec::new();
    let mut as_indexed = Vec::new();
    let mut as_yaml = Vec::new();
    stored.extend(crate::store::profile::encode(&profile));
    assert!(crate::store::profile::decode(&stored).unwrap() == profile);
    indexed::write(&profile, &mut as_indexed).unwrap();
    yaml::write(&profile, &mut as_yaml).unwrap();
    let mut first = ProfileBuilder::default();
    let mut second = ProfileBuilder::default();
    indexed::read(&as_indexed, &mut first).unwrap();
    yaml::read(&mut &as_yaml[..], &mut second).unwrap();
    assert!(
        first.finish().unwrap() == second.finish().unwrap(),
        "the two exports disagree"
    );
}
