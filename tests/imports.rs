//! Holds the source to the layers that docs/architecture.md describes.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only those before it.
const LAYERS: &str = "arena hash demangle error profile ctxprof program plan formats \
                      planner replay thinlto native analysis store views measure jobs ui api cli";

/// Words that a module must not use, although the layers would allow it.
const FORBIDDEN: [(&str, &str); 4] = [
    ("replay", "crate::planner"),
    ("replay", "Chains"),
    ("replay", "CallGraph"),
    ("native", "crate::thinlto"),
];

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

#[test]
fn imports_point_one_way() {
    let layers: Vec<&str> = LAYERS.split_whitespace().collect();
    for (rank, layer) in layers.iter().enumerate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("src")
            .join(layer);
        let mut files = Vec::new();
        source_files(&folder, &mut files);
        source_files(&folder.with_extension("rs"), &mut files);
        assert!(!files.is_empty(), "there is no module {layer}");

        let later = layers[rank + 1..]
            .iter()
            .map(|later| format!("crate::{later}::"));
        let forbidden = FORBIDDEN
            .iter()
            .filter(|(module, _)| module == layer)
            .map(|(_, word)| word.to_string());
        let banned: Vec<String> = later.chain(forbidden).collect();
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for line in code
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
            {
                let word = banned.iter().find(|word| line.contains(word.as_str()));
                assert_eq!(word, None, "{}: {line}", file.display());
            }
        }
    }
}
