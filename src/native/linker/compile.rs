//! Compiles with the driver of the user's link command.

use std::path::{Path, PathBuf};

use super::command::{Argument, LinkCommand};
use super::files::Scratch;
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
const FLAGS: [&str; 12] = [
    "-c",
    "-fasynchronous-unwind-tables",
    "-std=gnu11",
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

/// `files` are paths and texts: a C source, and then its headers. Returns the object.
pub fn compile_source(
    command: &LinkCommand,
    files: &[(&str, &str)],
    scratch: &Scratch,
) -> Result<PathBuf, InputError> {
    for (path, text) in files {
        let path = Path::new("source").join(path);
        let folder = files::folder_of(&path).to_string_lossy();
        files::write(&scratch.place_for(&folder, &path)?, text.as_bytes())?;
    }
    let source = scratch.place_for("source", Path::new(files[0].0))?;
    let object = source.with_extension("o");

    let mut words = command.driver.clone();
    for argument in command
        .arguments
        .iter()
        .filter(|argument| chooses_toolchain(argument))
    {
        words.extend(argument.words.iter().cloned());
    }
    words.extend(FLAGS.map(String::from));
    words.push(source.to_string_lossy().into_owned());
    words.extend(["-o".into(), object.to_string_lossy().into_owned()]);

    let printed = driver::run_words(&words, None)?;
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

/// Clang compiles a `.bc` input as it does a source, to an object that is gone after the link. This keeps one.
pub fn compile_bitcode_inputs(
    command: &mut LinkCommand,
    scratch: &Scratch,
) -> Result<(), InputError> {
    let is_flag = |argument: &&Argument| {
        !argument.is_for_linker()
            && ![Role::Input, Role::Embedded, Role::Library].contains(&argument.role)
    };
    let flags = command
        .arguments
        .iter()
        .filter(is_flag)
        .flat_map(|argument| &argument.words);
    let compiler: Vec<String> = command.driver.iter().chain(flags).cloned().collect();

    for (number, argument) in command.arguments.iter_mut().enumerate() {
        if argument.role != Role::Input
            || argument.is_for_linker()
            || !argument.value.ends_with(".bc")
        {
            continue;
        }
        let object = Path::new(&argument.value).with_extension("o");
        let object = scratch.place_for(&format!("bitcode{number}"), &object)?;
        let rest = ["-w", "-c", &argument.value, "-o", &object.to_string_lossy()].map(String::from);
        driver::run_words(&[&compiler[..], &rest].concat(), None)?;
        // GCC leaves such a file to the linker. And if it is damaged, the link will say so.
        if object.exists() {
            *argument = Argument::input(&object);
        }
    }
    Ok(())
}

fn chooses_toolchain(argument: &Argument) -> bool {
    let mut options = TOOLCHAIN_OPTIONS.iter();
    options.any(|option| argument.words[0].starts_with(option))
}
