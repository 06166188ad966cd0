//! `coldcall apply`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use memmap2::Mmap;
use rayon::prelude::*;

use crate::error::{Code, InputError};
use crate::thinlto::Objects;
use crate::thinlto::apply::Rewriter;

const INDEX_ENDING: &str = ".thinlto.bc";

#[derive(clap::Args)]
pub struct Arguments {
    /// A plan that was made from these objects
    #[arg(long, value_name = "FILE")]
    plan: PathBuf,
    /// The folder that holds the link's objects and archives, at any depth
    #[arg(long, value_name = "DIR")]
    objects: PathBuf,
    /// Where the new indexes go, under their paths from the deepest folder that holds all the old ones
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The *.thinlto.bc files of a link with -Wl,--thinlto-index-only
    #[arg(required = true, value_name = "INDEX")]
    indexes: Vec<PathBuf>,
}

pub fn run(
    Arguments {
        plan,
        objects,
        out,
        indexes,
    }: Arguments,
) -> super::Outcome {
    let plan_json = fs::read(&plan).map_err(unreadable(&plan))?;
    let objects = read_objects(&objects)?;
    let rewriter = Rewriter::new(&plan_json, &objects)
        .map_err(|error| error.in_file(&plan.to_string_lossy()))?;

    // Half of a plan does not link, so nothing is written until every index has been accepted.
    let rewritten: Vec<Result<_, InputError>> = (indexes.par_iter())
        .map(|path| {
            let bytes = fs::read(path).map_err(unreadable(path))?;
            // The linker writes an empty file for an object that it does not use.
            let bytes = if bytes.is_empty() {
                bytes
            } else {
                rewriter.rewrite(&path.to_string_lossy(), &bytes)?
            };
            let folder = std::path::absolute(path.with_file_name(".")).and_then(fs::canonicalize);
            Ok((
                folder
                    .map_err(unreadable(path))?
                    .join(path.file_name().unwrap_or_default()),
                bytes,
            ))
        })
        .collect::<Vec<_>>();
    let rewritten = rewritten.into_iter().collect::<Result<Vec<_>, _>>()?;
    let holds_all = |folder: &&Path| rewritten.iter().all(|(path, _)| path.starts_with(folder));
    let common = rewritten[0]
        .0
        .ancestors()
        .skip(1)
        .find(holds_all)
        .ok_or("the indexes are on different drives")?;
    for (path, bytes) in &rewritten {
        let target = out.join(path.strip_prefix(common)?);
        (fs::create_dir_all(target.parent().unwrap_or(&out))
            .and_then(|()| fs::write(&target, bytes)))
        .map_err(|error| format!("cannot write {}: {error}", target.display()))?;
    }
    println!(
        "Wrote {} indexes to {}, for a plan with {} clones.",
        rewritten.len(),
        out.display(),
        rewriter.clones()
    );
    Ok(ExitCode::SUCCESS)
}

fn read_objects(root: &Path) -> Result<Objects, InputError> {
    let mut files = Vec::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(unreadable(&folder))? {
            let entry = entry.map_err(unreadable(&folder))?;
            match entry.path() {
                path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => folders.push(path),
                path if path.is_file() && !path.to_string_lossy().ends_with(INDEX_ENDING) => {
                    files.push(path)
                }
                _ => {}
            }
        }
    }
    files.sort_unstable();
    let mut objects = Objects::default();
    for path in files {
        // SAFETY: the map is only read, and a build does not rewrite the objects that it is linking.
        let bytes = File::open(&path)
            .and_then(|file| unsafe { Mmap::map(&file) })
            .map_err(unreadable(&path))?;
        match objects.add(&path.to_string_lossy(), &bytes) {
            // A build folder holds much else, and the members of a thin archive are files of their own.
            Err(error) if [Code::NoSummary, Code::ThinArchive].contains(&error.code) => {}
            outcome => outcome?,
        }
    }
    if objects.modules.is_empty() {
        let error = InputError::new(
            Code::NoObjects,
            "the folder has no ThinLTO objects",
            "compile with -flto=thin",
        );
        return Err(error.in_file(&root.to_string_lossy()));
    }
    Ok(objects)
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> InputError {
    |error| {
        InputError::new(Code::Unreadable, error.to_string(), "check the path")
            .in_file(&path.to_string_lossy())
    }
}
