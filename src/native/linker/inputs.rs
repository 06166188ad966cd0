//! Finds the files that the linker names, and the arguments of the command that stand for them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::command::{LinkCommand, file_name};
use super::files::{folder_of, unreadable};
use super::options::Role;
use crate::error::InputError;
use crate::hash::Map;
use crate::native::objects::archive::{Archive, Content};
use crate::native::objects::bytes::Bytes;

pub struct Inputs {
    /// What the linker's `--trace` printed: the files that it loaded, in order.
    pub loaded: Vec<String>,
    /// Indexes of the command's arguments, by the canonical path that they name.
    by_path: Map<PathBuf, Vec<usize>>,
    /// Those that are `-l` options, by the name of the archive that they may find.
    by_archive_name: Map<String, Vec<usize>>,
    /// The canonical paths of the loaded libraries, by their names without `.a` or `.so`.
    libraries: Map<String, Vec<PathBuf>>,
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
        let loaded = String::from_utf8_lossy(trace);
        let loaded: Vec<String> = loaded.lines().map(String::from).collect();
        let mut by_path = Map::<_, Vec<_>>::default();
        let mut by_archive_name = Map::<_, Vec<_>>::default();
        for (index, argument) in command.arguments.iter().enumerate() {
            let value = &argument.value;
            let indexes = match (argument.role, value.strip_prefix(':')) {
                (Role::Input, _) => by_path.entry(canonical(Path::new(value))).or_default(),
                (Role::Library, Some(name)) => by_archive_name.entry(name.into()).or_default(),
                (Role::Library, None) => {
                    by_archive_name.entry(format!("lib{value}.a")).or_default()
                }
                _ => continue,
            };
            indexes.push(index);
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
            archives: Mutex::default(),
            thin_archive_of: OnceLock::new(),
        }
    }

    /// The indexes of the arguments that bring this object or archive into the link.
    pub fn arguments_naming(&self, path: &Path) -> Vec<usize> {
        let mut indexes = self
            .by_path
            .get(&canonical(path))
            .cloned()
            .unwrap_or_default();
        // The search of the library path is not repeated here. `-lz` can only have found this
        // `libz.a` if the link loaded no other `libz.a` or `libz.so`.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let rivals = library_stem(&name).and_then(|stem| self.libraries.get(stem));
        if rivals.is_some_and(|paths| paths.len() == 1) {
            indexes.extend(self.by_archive_name.get(&*name).into_iter().flatten());
        }
        indexes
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

/// What a link printed, other than the names of the files that it loaded.
pub fn without_trace(stdout: &[u8]) -> Vec<u8> {
    let lines = stdout.split_inclusive(|&byte| byte == b'\n');
    let messages = lines.filter(|line| !exists(String::from_utf8_lossy(line).trim_end()));
    messages.flatten().copied().collect()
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
