//! Reads a compiler driver's link command, and writes variants of it.

use std::path::Path;

use super::options::{self, Role};
use super::response;
use crate::error::{Code, InputError};

/// Bounds the work on response files that include each other.
const MOST_RESPONSE_FILES: usize = 1000;
const SOURCE_ENDINGS: [&str; 17] = [
    "c", "C", "cc", "cp", "cpp", "CPP", "cxx", "c++", "cppm", "i", "ii", "m", "mm", "s", "S", "ll",
    "cu",
];

#[derive(Clone, Debug, PartialEq)]
pub struct LinkCommand {
    /// The driver, after any wrappers such as `ccache`.
    pub driver: Vec<String>,
    /// With response files and `-Wl,` lists taken apart.
    pub arguments: Vec<Argument>,
    /// What its configuration files put before those. The driver reads them itself, so they are only looked at.
    pub configured: Vec<Argument>,
}

/// An input, or an option with its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub role: Role,
    pub value: String,
    /// As the driver takes them.
    pub words: Vec<String>,
}

struct Word {
    text: String,
    audience: Audience,
}

#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Driver,
    Linker,
    /// An empty item of a `-Wl,` list. GCC passes it on and clang drops it, so it keeps its spelling.
    LinkerUnderGcc,
}

impl Argument {
    /// An option that is added for the linker.
    pub fn for_linker(option: impl Into<String>) -> Self {
        Self {
            role: Role::Other,
            value: String::new(),
            words: vec!["-Xlinker".into(), option.into()],
        }
    }

    pub fn is_for_linker(&self) -> bool {
        self.words[0] == "-Xlinker" || self.words[0] == "-Wl,"
    }

    pub fn input(path: &Path) -> Self {
        let path = path.to_string_lossy().into_owned();
        Self {
            role: Role::Input,
            value: path.clone(),
            words: vec![path],
        }
    }

    pub fn for_driver(option: &str, value: impl Into<String>) -> Self {
        Self {
            role: Role::Other,
            value: String::new(),
            words: vec![option.into(), value.into()],
        }
    }
}

impl LinkCommand {
    /// `read` gives the text of a response file. A word that names none is left for the driver to report.
    pub fn parse(
        words: &[String],
        read: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, InputError> {
        let driver_end = driver_index(words) + 1;
        let Some((driver, rest)) = words.split_at_checked(driver_end) else {
            return Err(unsupported("it is empty", "put the link command after --"));
        };
        let mut files_left = MOST_RESPONSE_FILES;
        let mut expand = |words: Vec<String>| expand(words, &read, &mut files_left);

        let arguments = split_arguments(rest.to_vec(), &mut expand)?;
        let mut configured = Vec::new();
        for file in arguments.iter().filter(|it| it.role == Role::Configuration) {
            let text = read(&file.value).unwrap_or_default();
            let lines = text
                .lines()
                .filter(|line| !line.trim_start().starts_with('#'));
            let words = lines.flat_map(response::split).collect();
            configured.extend(split_arguments(words, &mut expand)?);
        }
        Ok(Self {
            driver: driver.to_vec(),
            arguments,
            configured,
        })
    }

    /// The value of the last argument with this role, which is the one that counts.
    pub fn value(&self, role: Role) -> Option<&str> {
        self.values(role).last()
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &str> {
        let arguments = self
            .configured
            .iter()
            .chain(&self.arguments)
            .filter(move |argument| argument.role == role);
        arguments.map(|argument| argument.value.as_str())
    }

    /// Whether the linker is given such an option past the driver.
    pub fn has_linker_option(&self, role: Role) -> bool {
        let mut arguments = self.arguments.iter();
        arguments.any(|argument| argument.role == role && argument.is_for_linker())
    }

    pub fn folds_code(&self) -> bool {
        self.value(Role::Fold).is_some_and(|level| level != "none")
    }

    pub fn has(&self, role: Role) -> bool {
        self.value(role).is_some()
    }

    pub fn has_word(&self, start: &str) -> bool {
        let configured = self.configured.iter().flat_map(|argument| &argument.words);
        configured
            .chain(self.words())
            .any(|word| word.starts_with(start))
    }

    pub fn output(&self) -> &Path {
        Path::new(self.value(Role::Output).unwrap_or("a.out"))
    }

    pub fn names_lld(&self) -> bool {
        let linker = self.value(Role::Linker);
        linker.is_some_and(|linker| file_name(linker).contains("lld"))
    }

    pub fn without(&self, roles: &[Role]) -> Self {
        let mut command = self.clone();
        command
            .arguments
            .retain(|argument| !roles.contains(&argument.role));
        command
    }

    /// Those after the driver.
    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.arguments.iter().flat_map(|argument| &argument.words)
    }

    /// Refuses what shows, without running the command, that its objects cannot be rewritten.
    pub fn check_supported(&self) -> Result<(), InputError> {
        let driver = file_name(self.driver.last().map_or("", String::as_str));
        if driver == "ld" || driver.starts_with("ld.") || driver.ends_with("-ld") {
            return Err(unsupported(
                "it runs the linker itself",
                "link through a compiler driver, such as clang++",
            ));
        }
        let mut words = self.driver.iter().chain(self.words());
        if let Some(word) = words.find(|word| word.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(unsupported(
                format!("{word} is not UTF-8"),
                "rename that file",
            ));
        }
        let linker = file_name(self.value(Role::Linker).unwrap_or_default());
        if ["gold", "wild"].iter().any(|name| linker.contains(name)) {
            return Err(other_linker());
        }
        let mut is_source = false;
        for argument in &self.arguments {
            if argument.role == Role::Language {
                is_source = argument.value != "none";
            }
            let ending = argument.value.rsplit_once('.').unwrap_or_default().1;
            if argument.role == Role::Input
                && !argument.is_for_linker()
                && (is_source || SOURCE_ENDINGS.contains(&ending))
            {
                return Err(unsupported(
                    format!("it compiles {}", argument.value),
                    "compile each source with -c first, and link the objects",
                ));
            }
        }
        Ok(())
    }
}

pub fn other_linker() -> InputError {
    unsupported(
        "its linker is not lld, GNU ld or mold",
        "pass -fuse-ld=lld, -fuse-ld=bfd or -fuse-ld=mold",
    )
}

pub fn unsupported(cause: impl Into<String>, remedy: &str) -> InputError {
    InputError::new(Code::UnsupportedLink, cause, remedy).in_file("the link command")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A driver that is not known by its name is taken to be the first word.
fn driver_index(words: &[String]) -> usize {
    let mut is_value = false;
    for (index, word) in words.iter().enumerate() {
        if !is_value && is_driver(word) {
            return index;
        }
        is_value = options::meaning(word, false).value.is_none();
    }
    0
}

/// Such as `cc`, `clang++-22` or `x86_64-linux-gnu-g++`.
fn is_driver(word: &str) -> bool {
    const NAMES: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];
    let unversioned = file_name(word).trim_end_matches(|c: char| !c.is_alphabetic() && c != '+');
    let name = unversioned.rsplit('-').next().unwrap_or_default();
    !word.starts_with('-') && !word.contains('=') && NAMES.contains(&name)
}

fn expand(
    mut pending: Vec<String>,
    read: &impl Fn(&str) -> Option<String>,
    files_left: &mut usize,
) -> Result<Vec<String>, InputError> {
    let mut words = Vec::new();
    pending.reverse();
    while let Some(word) = pending.pop() {
        let Some(text) = word.strip_prefix('@').and_then(read) else {
            words.push(word);
            continue;
        };
        *files_left = files_left.checked_sub(1).ok_or_else(|| {
            unsupported(
                format!("its response files go on without end at {word}"),
                "remove the one that includes itself",
            )
        })?;
        pending.extend(response::split(&text).into_iter().rev());
    }
    Ok(words)
}

/// `expand` replaces response files by their words.
fn split_arguments(
    words: Vec<String>,
    expand: &mut impl FnMut(Vec<String>) -> Result<Vec<String>, InputError>,
) -> Result<Vec<Argument>, InputError> {
    let mut flat = Vec::new();
    let mut words = expand(words)?.into_iter();
    while let Some(text) = words.next() {
        let for_linker = if let Some(list) = text.strip_prefix("-Wl,") {
            list.split(',').map(String::from).collect()
        } else if let Some(option) = text.strip_prefix("--for-linker=") {
            vec![option.into()]
        } else if text == "-Xlinker" || text == "--for-linker" {
            words.next().into_iter().collect()
        } else {
            flat.push(Word {
                text,
                audience: Audience::Driver,
            });
            continue;
        };
        let is_from_list = text.starts_with("-Wl,");
        for text in expand(for_linker)? {
            let audience = match text.is_empty() && is_from_list {
                true => Audience::LinkerUnderGcc,
                false => Audience::Linker,
            };
            flat.push(Word { text, audience });
        }
    }
    Ok(group(flat))
}

/// Puts each option together with its value.
fn group(words: Vec<Word>) -> Vec<Argument> {
    let mut arguments = Vec::new();
    let mut is_embedding = false;
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let meaning = options::meaning(&word.text, word.audience != Audience::Driver);
        let mut argument = Argument {
            role: meaning.role,
            value: meaning.value.unwrap_or_default().into(),
            words: word.spelling(),
        };
        if meaning.value.is_none()
            && let Some(next) = words.next()
        {
            argument.words.extend(next.spelling());
            argument.value = next.text;
        }
        match argument.role {
            Role::Format => is_embedding = argument.value == "binary",
            Role::Input if is_embedding => argument.role = Role::Embedded,
            _ => {}
        }
        arguments.push(argument);
    }
    arguments
}

impl Word {
    fn spelling(&self) -> Vec<String> {
        match self.audience {
            Audience::Driver => vec![self.text.clone()],
            Audience::Linker => vec!["-Xlinker".into(), self.text.clone()],
            Audience::LinkerUnderGcc => vec!["-Wl,".into()],
        }
    }
}
