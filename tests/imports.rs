//! Holds the source to the layers that docs/architecture.md describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only those before it.
const LAYERS: &str = "arena hash processes demangle error profile ctxprof program plan formats planner \
                      replay thinlto native analysis store views gate link measure record jobs ui api cli";
/// The same for the parts of `native`, as its header lists them.
const NATIVE_PARTS: &str = "hazard symbols edits facts machine x86_64 target debug matching objects rewrite linker allocator";

/// Words that a module must not use, although the layers would allow it.
const FORBIDDEN: [(&str, &str); 8] = [
    ("replay", "crate::planner"),
    ("replay", "Chains"),
    ("replay", "CallGraph"),
    ("native", "crate::thinlto"),
    ("native/objects", "native::target"),
    ("native/objects", "native::matching"),
    ("native/rewrite", "native::matching"),
    ("native/linker", "native::matching"),
];
/// Words that show knowledge of the instruction set.
const OF_X86_64: [&str; 4] = ["iced_x86", "X86_64", "x86_64::", "GNU_PROPERTY_X86"];

/// Tests may import anything, so their files are left out.
fn source_files(path: &Path, files: &mut Vec<PathBuf>) {
    if path
        .file_stem()
        .is_some_and(|name| name == "tests" || name == "testing")
    {
        return;
    }
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            source_files(&entry.unwrap().path(), files);
        }
    } else if path.is_file() && path.extension().is_some_and(|ending| ending == "rs") {
        files.push(path.into());
    }
}

#[track_caller]
fn assert_lacks(module: &str, words: &[String]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src")
        .join(module);
    let mut files = Vec::new();
    source_files(&folder, &mut files);
    source_files(&folder.with_extension("rs"), &mut files);
    assert!(!files.is_empty(), "there is no module {module}");
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for line in code
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
        {
            let word = words.iter().find(|word| line.contains(word.as_str()));
            assert_eq!(word, None, "{}: {line}", file.display());
        }
    }
}

#[test]
fn imports_point_one_way() {
    for (folder, path, order) in [("", "crate", LAYERS), ("native/", "native", NATIVE_PARTS)] {
        let modules: Vec<&str> = order.split_whitespace().collect();
        for (rank, module) in modules.iter().enumerate() {
            let later = modules[rank + 1..].iter();
            let later: Vec<String> = later.map(|later| format!("{path}::{later}::")).collect();
            assert_lacks(&format!("{folder}{module}"), &later);
        }
    }
    for (module, word) in FORBIDDEN {
        assert_lacks(module, &[word.into()]);
    }
}

#[test]
fn one_folder_knows_the_instruction_set() {
    for part in NATIVE_PARTS
        .split_whitespace()
        .filter(|&part| part != "x86_64")
    {
        assert_lacks(&format!("native/{part}"), &OF_X86_64.map(String::from));
    }
    assert_lacks("link", &OF_X86_64.map(String::from));
}

/// The files of its own folder that a file imports.
fn imported_siblings(file: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(file).unwrap();
    let imports = text.split("\nuse super::").skip(1);
    let paths = imports.map(|rest| rest.split(';').next().unwrap());
    // In `use super::a::{b, c}` only `a` is a sibling, and in `use super::{a::b, c}` `a` and `c` are.
    let items = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => Vec::from_iter(list.trim_end_matches('}').split(',')),
        None => vec![path],
    });
    let names = items.filter_map(|item| item.trim().split([':', ' ']).next());
    let siblings = names.map(|name| file.with_file_name(format!("{name}.rs")));
    siblings.filter(|sibling| sibling.is_file()).collect()
}

#[test]
fn no_files_of_a_folder_import_each_other_in_a_circle() {
    let mut files = Vec::new();
    source_files(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &mut files,
    );
    files.retain(|file| !file.ends_with("mod.rs"));
    let imports: BTreeMap<_, _> = files
        .iter()
        .map(|file| (file, imported_siblings(file)))
        .collect();
    assert!(imports.values().any(|siblings| !siblings.is_empty()));
    for file in &files {
        let mut reached = BTreeSet::new();
        let mut pending = vec![file];
        while let Some(next) = pending.pop() {
            let siblings = imports.get(next).into_iter().flatten();
            pending.extend(siblings.filter(|&sibling| reached.insert(sibling)));
        }
        assert!(
            !reached.contains(file),
            "{} imports itself through {reached:?}",
            file.display()
        );
    }
}
