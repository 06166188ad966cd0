//! Finds the files that the linker names, and the arguments of the command that stand for them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::command::{LinkCommand, file_name};
use super::files::{folder_of, unreadable};
use super::libraries::{self, Found};
use super::options::Role;
use super::trace;
use crate::error::InputError;
use crate::hash::{Map, Set};
use crate::native::objects::archive::{Archive, Content};
use crate::native::objects::bytes::Bytes;

pub struct Inputs {
    /// What the linker's `--trace` printed: the files that it loaded, in order.
    pub loaded: Vec<String>,
    /// Indexes of the command's arguments, by the canonical path that they name.
    by_path: Map<PathBuf, Vec<usize>>,
    /// The `-l` options that find nothing in the folders of the command, by the archive that they may find elsewhere.
    by_archive_name: Map<String, Vec<usize>>,
    /// The canonical paths of the loaded libraries, by their names without `.a` or `.so`.
    libraries: Map<String, Vec<PathBuf>>,
    embedded: Set<PathBuf>,
    archives: Mutex<Map<PathBuf, Arc<Archive>>>,
    /// GNU ld names a member of a thin archive by its path alone.
    thin_archive_of: OnceLock<Map<PathBuf, PathBuf>>,
}

/// What a name in a map or a trace stands for.
pub struct Source {
    /// The object or the archive, as the linker spelled it.
    pub path: PathBuf,
    pub archive: Option<Arc<Archive>>,
    /// Members of an archive can share a name.
    pub candidates: Vec<Candidate>,
}

pub struct Candidate {
    /// 0 if it is not in an archive.
    pub member: usize,
    pub bytes: Bytes,
}

impl Inputs {
    pub fn new(command: &LinkCommand, trace: &[u8]) -> Self {
        let loaded = trace::files(trace);
        let mut by_path = Map::<_, Vec<_>>::default();
        let mut by_archive_name = Map::<_, Vec<_>>::default();
        for (index, argument) in command.arguments.iter().enumerate() {
            if argument.role == Role::Input {
                let path = canonical(Path::new(&argument.value));
                by_path.entry(path).or_default().push(index);
            }
        }
        for library in libraries::search(command) {
            let indexes = match library.found {
                Found::At(path) => by_path.entry(canonical(&path)).or_default(),
                Found::Elsewhere(name) => by_archive_name.entry(name).or_default(),
            };
            indexes.push(library.argument);
        }

        let mut libraries = Map::<_, Vec<_>>::default();
        for name in &loaded {
            let path = split_member(name).0;
            if let Some(stem) = library_stem(file_name(path)) {
                let paths = libraries.entry(stem.into()).or_default();
                let path = canonical(Path::new(path));
                if !paths.contains(&path) {
                    paths.push(path);
                }
            }
        }
        Self {
            loaded,
            by_path,
            by_archive_name,
            libraries,
            embedded: command
                .values(Role::Embedded)
                .map(Path::new)
                .map(canonical)
                .collect(),
            archives: Mutex::default(),
            thin_archive_of: OnceLock::new(),
        }
    }

    /// The indexes of the arguments that bring this object or archive into the link.
    pub fn arguments_naming(&self, path: &Path) -> Vec<usize> {
        if let Some(indexes) = self.by_path.get(&canonical(path)) {
            return indexes.clone();
        }
        // The driver's own folders are not searched here. `-lz` can only have found this `libz.a`
        // there if the link loaded no other `libz.a` or `libz.so`.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let rivals = library_stem(&name).and_then(|stem| self.libraries.get(stem));
        let is_alone = rivals.is_some_and(|paths| paths.len() == 1);
        let indexes = self.by_archive_name.get(&*name).filter(|_| is_alone);
        indexes.cloned().unwrap_or_default()
    }

    pub fn is_embedded(&self, path: &Path) -> bool {
        self.embedded.contains(&canonical(path))
    }

    /// `name` is a path, or `archive(member)`.
    pub fn open(&self, name: &str) -> Result<Source, InputError> {
        let (path, member) = split_member(name);
        let path = Path::new(path);
        if let Some(member) = member {
            return self.open_member(path, member);
        }
        if self.arguments_naming(path).is_empty()
            && let Some(archive) = self.thin_archives().get(&canonical(path))
        {
            return self.open_member(archive, name);
        }
        let bytes = Bytes::map(path).map_err(unreadable(path))?;
        Ok(Source {
            path: path.into(),
            archive: None,
            candidates: vec![Candidate { member: 0, bytes }],
        })
    }

    fn open_member(&self, path: &Path, name: &str) -> Result<Source, InputError> {
        let archive = self.archive(path)?;
        let mut candidates = Vec::new();
        for (index, member) in archive.members.iter().enumerate() {
            let has_that_path = matches!(&member.content, Content::File(file)
                if file.ends_with(file_name(name)) && canonical(file) == canonical(Path::new(name)));
            if member.name == name || has_that_path {
                candidates.push(Candidate {
                    member: index,
                    bytes: member.bytes().map_err(unreadable(path))?,
                });
            }
        }
        Ok(Source {
            path: path.into(),
            archive: Some(archive),
            candidates,
        })
    }

    fn archive(&self, path: &Path) -> Result<Arc<Archive>, InputError> {
        let mut archives = self.archives.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(archive) = archives.get(path) {
            return Ok(Arc::clone(archive));
        }
        let bytes = Bytes::map(path).map_err(unreadable(path))?;
        let archive = Archive::parse(&bytes, folder_of(path));
        let archive = Arc::new(archive.map_err(|error| error.in_file(&path.to_string_lossy()))?);
        archives.insert(path.into(), Arc::clone(&archive));
        Ok(archive)
    }

    fn thin_archives(&self) -> &Map<PathBuf, PathBuf> {
        self.thin_archive_of.get_or_init(|| {
            let mut archive_of = Map::default();
            for path in self.loaded.iter().map(Path::new) {
                let bytes = Bytes::map(path);
                if bytes.is_ok_and(|bytes| bytes.starts_with(&object::archive::THIN_MAGIC))
                    && let Ok(archive) = self.archive(path)
                {
                    for member in &archive.members {
                        if let Content::File(file) = &member.content {
                            archive_of.entry(canonical(file)).or_insert(path.into());
                        }
                    }
                }
            }
            archive_of
        })
    }
}

/// Whether a map's name for a file has the form `archive(member)`.
pub fn is_member(name: &str) -> bool {
    name.ends_with(')')
}

/// `name` is a path, or `archive(member)`.
pub fn exists(name: &str) -> bool {
    Path::new(split_member(name).0).is_file()
}

pub fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Takes `archive(member)` apart. Either name can hold brackets, so only the file system can tell.
pub fn split_member(name: &str) -> (&str, Option<&str>) {
    if let Some(inner) = name.strip_suffix(')') {
        for (bracket, _) in inner.match_indices('(') {
            if Path::new(&inner[..bracket]).is_file() {
                return (&inner[..bracket], Some(&inner[bracket + 1..]));
            }
        }
    }
    (name, None)
}

fn library_stem(name: &str) -> Option<&str> {
    name.strip_suffix(".a").or(name.strip_suffix(".so"))
}
