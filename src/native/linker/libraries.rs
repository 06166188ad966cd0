//! Repeats the linker's search for `-lNAME`, in the folders that the command names with `-L`.

use std::path::{Path, PathBuf};

use super::command::LinkCommand;
use super::options::Role;

pub struct Library {
    /// The index of its argument.
    pub argument: usize,
    pub found: Found,
}

pub enum Found {
    /// An archive, a shared library or a script.
    At(PathBuf),
    /// In a folder that only the driver knows. If it is an archive, it has this name.
    Elsewhere(String),
}

pub fn search(command: &LinkCommand) -> Vec<Library> {
    let folders: Vec<&Path> = command.values(Role::LibraryFolder).map(Path::new).collect();
    let mut is_static = command.has(Role::AllStatic);
    let mut saved = Vec::new();
    let mut libraries = Vec::new();
    for (index, argument) in command.arguments.iter().enumerate() {
        match argument.role {
            Role::Static => is_static = true,
            Role::Dynamic => is_static = false,
            Role::PushState => saved.push(is_static),
            Role::PopState => is_static = saved.pop().unwrap_or(is_static),
            Role::Library => libraries.push(Library {
                argument: index,
                found: find(&argument.value, is_static, &folders),
            }),
            _ => {}
        }
    }
    libraries
}

fn find(name: &str, is_static: bool, folders: &[&Path]) -> Found {
    let (shared, archive) = match name.strip_prefix(':') {
        Some(exact) => (None, exact.into()),
        None => (
            (!is_static).then(|| format!("lib{name}.so")),
            format!("lib{name}.a"),
        ),
    };
    for folder in folders {
        let mut paths = shared
            .iter()
            .chain([&archive])
            .map(|name| folder.join(name));
        if let Some(path) = paths.find(|path| path.is_file()) {
            return Found::At(path);
        }
    }
    Found::Elsewhere(archive)
}
