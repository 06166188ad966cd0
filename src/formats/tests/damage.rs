//! Every reader, on files that are cut off or have a bit flipped.

use super::archives::{compressed, tar};
use super::*;
use crate::profile::tests::DEFAULT;
use crate::program::from_profile;

const TRIALS: usize = 150;

/// Each file to damage, after the files that must go with it.
fn uploads() -> Vec<Vec<File>> {
    let alone = [
        "profdata22-v2.memprofdata",
        "profdata22-v3.memprofdata",
        "profdata22-v4.memprofdata",
        "profdata22-v4.yaml",
    ];
    let archive = tar(&fixtures(&["named.yaml", "profdata22-v3.memprofdata"]));
    let run = fixture("libraries/app.memprofraw");
    let library = fixture("libraries/libstore.so");
    let mut uploads = vec![
        vec![run.clone(), library.clone()],
        vec![library, run],
        vec![file("json", programs::PROGRAM)],
    ];
    uploads.push(vec![
        unpacked("clang22-v5-hist.debug"),
        fixture("clang22-v5-hist.memprofraw"),
    ]);
    uploads.extend(
        fixtures(&alone)
            .into_iter()
            .chain(compressed(&archive))
            .map(|file| vec![file]),
    );
    // Nothing needs the padding after the first byte of the second end block.
    uploads.push(vec![file("tar", &archive[..archive.len() - 511])]);
    uploads
}

fn positions(range: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..TRIALS).map(move |_| random.usize(range.clone()))
}

fn with_last(files: &[File], change: impl FnOnce(&mut Vec<u8>)) -> Vec<File> {
    let mut files = files.to_vec();
    change(&mut files.last_mut().unwrap().1);
    files
}

/// Whatever a reader accepts must be fit for every later stage.
fn use_up(upload: Upload) {
    let Some(profile) = upload.profile else {
        return;
    };
    crate::profile::health::check(&profile, DEFAULT, false);
    from_profile::derive(
        &profile,
        &crate::profile::Thresholds {
            lifetime: 1.0,
            density: 10.0,
        }
        .classify(&profile),
    );
    let mut stored = Vec::new();
    stored.extend(crate::store::profile::encode(&profile));
    assert!(crate::store::profile::decode(&stored).unwrap() == profile);
    assert_eq!(
        totals(&merged(&[file("export", exported(&profile))])).2,
        totals(&profile).2
    );
}

#[test]
fn a_file_cut_anywhere_is_refused_by_name() {
    for files in uploads() {
        let (name, bytes) = files.last().unwrap();
        use_up(upload(&files).unwrap());
        for length in positions(0..bytes.len() - 1).chain([0, 1, 8, bytes.len() - 2]) {
            let error = upload(&with_last(&files, |bytes| bytes.truncate(length))).err();
            let named = error
                .as_ref()
                .and_then(|error| error.file.as_ref())
                .is_some_and(|file| file.starts_with(name));
            assert!(named, "{name} cut to {length} bytes: {error:?}");
        }
    }
}

#[test]
fn a_flipped_bit_gives_a_refusal_or_a_usable_upload() {
    for files in uploads() {
        let (name, bytes) = files.last().unwrap();
        let flip = |bit: usize| {
            upload(&with_last(&files, |bytes| bytes[bit / 8] ^= 1 << (bit % 8))).map(use_up)
        };
        let refused = positions(0..bytes.len() * 8)
            .filter(|&bit| flip(bit).is_err())
            .count();
        assert!(refused > 0, "no damage to {name} was noticed");
    }
}

#[test]
fn damaged_debug_info_gives_a_refusal_or_a_usable_upload() {
    use object::{Object, ObjectSection};
    let files = [
        fixture("clang22-v5.memprofraw"),
        fixture("profdata22-v3.memprofdata"),
        unpacked("clang22-v5.debug"),
    ];
    let binary = object::File::parse(&files[2].1[..]).unwrap();
    let mut refused = 0;
    for section in [".debug_info", ".debug_abbrev", ".debug_line", ".debug_addr"] {
        let (start, size) = binary
            .section_by_name(section)
            .unwrap()
            .file_range()
            .unwrap();
        for bit in positions(start as usize * 8..(start + size) as usize * 8).take(TRIALS / 3) {
            refused += usize::from(
                upload(&with_last(&files, |bytes| bytes[bit / 8] ^= 1 << (bit % 8)))
                    .map(use_up)
                    .is_err(),
            );
        }
    }
    assert!(refused > 0);
}

#[test]
fn a_damaged_stored_profile_is_refused_or_usable() {
    let mut stored = Vec::new();
    stored.extend(crate::store::profile::encode(&profile_of(&[
        "clang22-v5.memprofraw",
        "clang22-v5.debug.xz",
        "named.yaml",
    ])));
    assert!(
        (0..stored.len()).all(|length| crate::store::profile::decode(&stored[..length]).is_err())
    );
    for bit in positions(0..stored.len() * 8) {
        let mut damaged = stored.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        for profile in crate::store::profile::decode(&damaged).iter() {
            drop(exported(profile));
        }
    }
}

#[test]
fn unreadable_text_is_refused_with_its_cause() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let cases: [(Vec<u8>, &str); 8] = [
        (utf16("\u{feff}{\"functions\": []}"), "UTF-16"),
        (utf16("HeapProfileRecords: []"), "UTF-16"),
        (b"HeapProfileRecords: [{GUID: caf\xe9}]".into(), "not UTF-8"),
        (b"[{\"caller\": \"caf\xe9\"}]".into(), "not UTF-8"),
        (b"// by hand\n{\"functions\": []}".into(), "comment"),
        (b"/* by hand */ {\"functions\": []}".into(), "comment"),
        (b"{\"functions\": [] // by hand\n}".into(), "comment"),
        (b"# by hand\n[{\"caller\": \"a\"}]".into(), "comment"),
    ];
    for (bytes, cause) in cases {
        let error = refusal(&[file("input", bytes)]);
        assert!(error.cause.contains(cause), "{error}");
    }
}
