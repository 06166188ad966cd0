//! Finds the debug info that a linked file keeps elsewhere.
//!
//! | File | Made by | Belongs to the linked file by |
//! | --- | --- | --- |
//! | `.dwo`, `.dwp` | `-gsplit-dwarf`, `llvm-dwp` | The id in each skeleton unit |
//! | Separate | `objcopy --only-keep-debug` | Its build id |
//! | Supplementary | `dwz -m` | The id in `.gnu_debugaltlink` or `.debug_sup` |

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use object::{Object, ObjectSection};

use super::BuildId;
use crate::error::{InputError, Warning, WarningCode};
use crate::formats::some_of;
use crate::formats::unpack::Bytes;

/// Where distributions install separate debug files.
const SYSTEM_FOLDER: &str = "/usr/lib/debug";

#[derive(Clone, Default)]
pub struct DebugFiles {
    pub uploaded: Vec<DebugFile>,
    /// The linked file's path, if it is on this machine. Only then are the paths in it followed.
    pub beside: Option<PathBuf>,
}

#[derive(Clone)]
pub struct DebugFile {
    pub path: PathBuf,
    pub bytes: Arc<Bytes>,
}

/// How a linked file names its supplementary file.
pub(super) struct Supplement<'a> {
    pub path: &'a Path,
    id: &'a [u8],
}

impl DebugFiles {
    pub fn beside(linked: &Path) -> Self {
        Self {
            uploaded: Vec::new(),
            beside: Some(linked.into()),
        }
    }

    pub(super) fn packages(&self) -> Vec<DebugFile> {
        let is_package = |file: &&DebugFile| {
            file.parse()
                .is_some_and(|file| file.section_by_name(".debug_cu_index").is_some())
        };
        let on_disk = self
            .beside
            .iter()
            .filter_map(|linked| DebugFile::open(linked.with_added_extension("dwp")));
        self.uploaded
            .iter()
            .filter(is_package)
            .cloned()
            .chain(on_disk)
            .collect()
    }

    /// The files that may be this `.dwo` file, the likeliest first.
    pub(super) fn candidates(&self, dwo: &Path) -> Vec<DebugFile> {
        let is_namesake = |file: &&DebugFile| Some(file.base_name().as_ref()) == dwo.file_name();
        let mut files: Vec<_> = self.uploaded.iter().filter(is_namesake).cloned().collect();
        if let Some(linked) = &self.beside {
            let moved = dwo.file_name().map(|name| linked.with_file_name(name));
            files.extend(
                [dwo.to_path_buf()]
                    .into_iter()
                    .chain(moved)
                    .filter_map(DebugFile::open),
            );
        }
        files
    }

    /// The file that has the debug info which was stripped from this one.
    pub fn separate(&self, stripped: &object::File) -> Option<DebugFile> {
        let build_id = stripped.build_id().ok()??;
        let mut places = Vec::new();
        if let Some(linked) = &self.beside {
            if let Ok(Some((name, _))) = stripped.gnu_debuglink() {
                let name = OsStr::from_bytes(name);
                places.extend([
                    linked.with_file_name(name),
                    linked.with_file_name(".debug").join(name),
                ]);
            }
            places.extend(installed(build_id));
        }
        self.find(places, |file| {
            has_debug_info(file) && file.build_id() == Ok(Some(build_id))
        })
    }

    pub(super) fn supplementary(&self, wanted: &Supplement) -> Option<DebugFile> {
        let mut places = Vec::new();
        if let Some(linked) = &self.beside {
            places.push(linked.with_file_name(wanted.path));
            places.extend(
                wanted
                    .path
                    .file_name()
                    .map(|name| linked.with_file_name(name)),
            );
            places.extend(installed(wanted.id));
        }
        self.find(places, |file| match debug_sup(file) {
            Some((is_supplementary, found)) => is_supplementary && found.id == wanted.id,
            None => file.build_id() == Ok(Some(wanted.id)),
        })
    }

    fn find(
        &self,
        places: Vec<PathBuf>,
        fits: impl Fn(&object::File) -> bool,
    ) -> Option<DebugFile> {
        let on_disk = places.into_iter().filter_map(DebugFile::open);
        let mut files = self.uploaded.iter().cloned().chain(on_disk);
        files.find(|file| file.parse().is_some_and(|file| fits(&file)))
    }
}

impl DebugFile {
    /// Whether a relocatable ELF file is a `.dwo`, `.dwp` or supplementary file.
    pub fn recognizes(bytes: &[u8]) -> bool {
        object::File::parse(bytes).is_ok_and(|file| {
            let has = |name| file.section_by_name(name).is_some();
            has(".debug_info.dwo") || !has(".text") && (has(".debug_info") || has(".debug_str"))
        })
    }

    /// `None` unless it is a regular file that can be read.
    fn open(path: PathBuf) -> Option<Self> {
        if !path.is_file() {
            return None;
        }
        // SAFETY: a build does not rewrite its compiler's outputs while it links them.
        let bytes = unsafe { Mmap::map(&File::open(&path).ok()?) }.ok()?;
        Some(Self {
            path,
            bytes: Arc::new(Bytes::Mapped(bytes)),
        })
    }

    fn parse(&self) -> Option<object::File<'_>> {
        object::File::parse(&**self.bytes).ok()
    }

    /// A member of an archive is named `archive(folder/member)`.
    fn base_name(&self) -> String {
        let name = self.path.to_string_lossy();
        let parts = name.trim_end_matches(')').rsplit(['/', '(']).next();
        parts.unwrap_or_default().into()
    }

    pub(super) fn blame(&self, error: InputError) -> InputError {
        error.in_file(&self.path.to_string_lossy())
    }
}

pub(super) fn has_debug_info(file: &object::File) -> bool {
    let range = file
        .section_by_name(".debug_info")
        .and_then(|section| section.file_range());
    range.is_some_and(|(_, size)| size > 0)
}

fn installed(build_id: &[u8]) -> Option<PathBuf> {
    let digits = BuildId::new(build_id).to_string();
    let (folder, name) = digits.split_at_checked(2)?;
    Some(format!("{SYSTEM_FOLDER}/.build-id/{folder}/{name}.debug").into())
}

pub(super) fn supplement_of<'a>(file: &object::File<'a>) -> Option<Supplement<'a>> {
    if let Ok(Some((path, id))) = file.gnu_debugaltlink() {
        return Some(Supplement {
            path: Path::new(OsStr::from_bytes(path)),
            id,
        });
    }
    debug_sup(file).and_then(|(is_supplementary, named)| (!is_supplementary).then_some(named))
}

/// DWARF 5's section: a version, whether this is the supplementary file, a path, and a checksum after its length.
fn debug_sup<'a>(file: &object::File<'a>) -> Option<(bool, Supplement<'a>)> {
    let [_, _, is_supplementary, rest @ ..] = file.section_by_name(".debug_sup")?.data().ok()?
    else {
        return None;
    };
    let (path, checksum) = rest.split_at(memchr::memchr(0, rest)?);
    let path = Path::new(OsStr::from_bytes(path));
    Some((
        *is_supplementary == 1,
        Supplement {
            path,
            id: checksum.get(2..)?,
        },
    ))
}

pub fn missing_debug_files(paths: &[PathBuf]) -> Option<Warning> {
    let names = some_of(paths.iter().map(|path| path.display().to_string()));
    let message = format!(
        "these files of debug info are missing or of another build, so their code gets no hints: {names}"
    );
    let remedy = match paths
        .iter()
        .any(|path| path.extension().is_some_and(|it| it == "dwo"))
    {
        true => {
            "keep them where the build wrote them, or send them along; one .dwp file can stand for all .dwo files"
        }
        false => {
            "dwz has moved debug info to the file that .gnu_debugaltlink names, so give that file too"
        }
    };
    (!paths.is_empty()).then(|| Warning::new(WarningCode::MissingSplitDwarf, message, remedy))
}
