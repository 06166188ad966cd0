//! Compiles a C source with the driver of the user's link command.

use std::path::{Path, PathBuf};

use super::command::Argument;
use super::first::FirstLink;
use super::options::Role;
use super::{driver, files};
use crate::error::{Code, InputError};

/// The link's options that start so choose the toolchain and its headers.
const TOOLCHAIN_OPTIONS: [&str; 10] = [
    "--target",
    "-target",
    "--sysroot",
    "-isysroot",
    "--gcc-",
    "--config",
    "-resource-dir",
    "-specs",
    "--specs",
    "-B",
];

/// The object must suit any link: PIE or not, with LTO or without, and with `new` throwing through it.
const FLAGS: [&str; 10] = [
    "-c",
    "-O2",
    "-g0",
    "-w",
    "-fPIC",
    "-fexceptions",
    "-fcf-protection=full",
    "-fno-lto",
    "-fno-builtin",
    "-xc",
];

impl FirstLink<'_> {
    pub fn makes_shared_library(&self) -> bool {
        self.original.has(Role::Shared)
    }

    /// `files` are names and texts: the source, and then its headers. Returns the object.
    pub fn compile(
        &self,
        files: &[(&str, &str)],
        defines: &[String],
    ) -> Result<PathBuf, InputError> {
        let source = self.scratch.place_for("source", Path::new(files[0].0))?;
        for (name, text) in files {
            files::write(&source.with_file_name(name), text.as_bytes())?;
        }
        let object = source.with_extension("o");

        let mut words = self.original.driver.clone();
        for argument in self
            .original
            .arguments
            .iter()
            .filter(|argument| chooses_toolchain(argument))
        {
            words.extend(argument.words.iter().cloned());
        }
        words.extend(FLAGS.map(String::from));
        words.extend(defines.iter().map(|define| format!("-D{define}")));
        words.push(source.to_string_lossy().into_owned());
        words.extend(["-o".into(), object.to_string_lossy().into_owned()]);

        let printed = driver::run_words(&words)?;
        if printed.status.success() {
            return Ok(object);
        }
        let messages = driver::messages_in_one_line(&printed);
        Err(InputError::new(
            Code::UnsupportedLink,
            format!("its driver cannot compile {}: {messages}", files[0].0),
            "link with a driver that compiles C11, and install the C library's headers",
        )
        .in_file("the link command"))
    }
}

fn chooses_toolchain(argument: &Argument) -> bool {
    let mut options = TOOLCHAIN_OPTIONS.iter();
    options.any(|option| argument.words[0].starts_with(option))
}
