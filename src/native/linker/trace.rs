//! Reads what `--trace --trace` prints: the files that a link loaded, in order.
//!
//! ```text
//! lld      libz.a(a.o)
//! GNU ld   (libz.a)a.o          after a line for the archive itself
//! mold     trace: libz.a(a.o)   for every member, loaded or not, and twice with GCC's LTO
//! ```

use std::path::Path;

use crate::hash::Set;

/// Each file as a path or as `archive(member)`, which is how maps name it. A wrapper may add lines of its own.
pub fn files(stdout: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(stdout);
    let mut listed_by_mold = Set::default();
    let mut files = Vec::new();
    for line in text.lines() {
        match line.strip_prefix("trace: ") {
            Some(name) if listed_by_mold.insert(name) => files.push(name.into()),
            Some(_) => {}
            None => files.push(member_of_gnu_ld(line).unwrap_or_else(|| line.into())),
        }
    }
    files
}

/// Either name can hold brackets, so only the file system can tell where the archive's ends.
fn member_of_gnu_ld(line: &str) -> Option<String> {
    let rest = line.strip_prefix('(')?;
    let mut ends = rest.match_indices(')').map(|(end, _)| end);
    let end = ends.find(|&end| Path::new(&rest[..end]).is_file())?;
    Some(format!("{}({})", &rest[..end], &rest[end + 1..]))
}
