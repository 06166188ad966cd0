//! Uploads as users send them, through [`read`].

mod archives;
mod damage;
mod programs;
mod raw;
mod symbolized;

use super::{InputFile, Limits, indexed};
use crate::analysis::upload::{Upload, read};
use crate::error::{Error, InputError};
use crate::profile::Profile;

type File = (String, Vec<u8>);

fn fixture(name: &str) -> File {
    (
        name.into(),
        std::fs::read(format!(
            "{}/tests/fixtures/profiles/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap(),
    )
}

fn fixtures(names: &[&str]) -> Vec<File> {
    names.iter().map(|name| fixture(name)).collect()
}

fn unpacked(name: &str) -> File {
    (
        name.into(),
        liblzma::decode_all(&fixture(&format!("{name}.xz")).1[..]).unwrap(),
    )
}

fn file(name: &str, bytes: impl Into<Vec<u8>>) -> File {
    (name.into(), bytes.into())
}

fn on_disk<T>(
    files: &[File],
    action: impl FnOnce(&[InputFile]) -> Result<T, Error>,
) -> Result<T, InputError> {
    let folder = tempfile::tempdir().unwrap();
    let save = |(index, (name, bytes)): (usize, &File)| {
        let path = folder.path().join(index.to_string());
        std::fs::write(&path, bytes).unwrap();
        InputFile {
            name: name.clone(),
            path,
        }
    };
    action(&files.iter().enumerate().map(save).collect::<Vec<_>>()).map_err(|error| match error {
        Error::Input(error) => error,
        Error::Io(error) => panic!("bad input was blamed on the machine: {error}"),
    })
}

fn upload(files: &[File]) -> Result<Upload, InputError> {
    on_disk(files, |files| read(files, Limits::default()))
}

fn refusal(files: &[File]) -> InputError {
    upload(files).err().expect("the upload should be refused")
}

fn merged(files: &[File]) -> Profile {
    upload(files).unwrap().profile.unwrap()
}

pub fn profile_of(names: &[&str]) -> Profile {
    merged(&fixtures(names))
}

/// Equal for profiles that clang cannot tell apart.
fn exported(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    indexed::write(profile, &mut bytes).unwrap();
    bytes
}

/// The contexts that have frames, with their allocations and bytes.
fn totals(profile: &Profile) -> (usize, u64, u64) {
    let listed = profile
        .samples
        .iter()
        .filter(|&(id, _)| !profile.stacks[id].is_empty());
    listed.fold((0, 0, 0), |sum, (_, sample)| {
        (
            sum.0 + 1,
            sum.1 + sample.counters.allocations,
            sum.2 + sample.counters.bytes,
        )
    })
}
