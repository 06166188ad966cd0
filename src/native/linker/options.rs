//! What the options of compiler drivers and linkers mean, as far as relinking needs to know.
//!
//! Any other option is passed on as it is.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An object, an archive, a shared library or a script.
    Input,
    /// A file that `--format=binary` makes data of.
    Embedded,
    Format,
    Library,
    LibraryFolder,
    /// These decide whether the `-l` options that follow may find a shared library.
    Static,
    Dynamic,
    PushState,
    PopState,
    /// The driver's `-static`, which holds wherever it stands.
    AllStatic,
    Script,
    /// A file of clang's with more options.
    Configuration,
    Output,
    Map,
    PrintMap,
    DependencyFile,
    /// Has the linker tell of its work, in a file or on stdout.
    Report,
    /// Removes or compresses symbols or debug info.
    Strip,
    /// Identical code folding.
    Fold,
    Shared,
    Relocatable,
    /// Stops before a program is written.
    NoLink,
    /// Says that the inputs which follow are source files.
    Language,
    Linker,
    ExcludeLibraries,
    Other,
}

/// How an option takes its value.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    None,
    /// `-lm` or `-l m`.
    JoinedOrNext,
    /// `--icf=all` or `--icf all`.
    EqualsOrNext,
}

/// A word of the command line, understood.
pub struct Meaning<'a> {
    pub role: Role,
    /// `None` if the next word is the value.
    pub value: Option<&'a str>,
}

/// Linkers take long options with one dash or two, so the names have none. The first match counts.
#[rustfmt::skip]
const LINKER: &[(Role, Value, &[&str])] = &[
    (Role::Strip, Value::None, &["s", "S", "x", "strip-all", "strip-debug", "discard-all"]),
    (Role::Strip, Value::EqualsOrNext, &["retain-symbols-file", "compress-debug-sections"]),
    (Role::Fold, Value::EqualsOrNext, &["icf"]),
    (Role::Map, Value::EqualsOrNext, &["Map"]),
    (Role::PrintMap, Value::None, &["M", "print-map"]),
    (Role::DependencyFile, Value::EqualsOrNext, &["dependency-file"]),
    (Role::Shared, Value::None, &["shared", "Bshareable"]),
    (Role::Relocatable, Value::None, &["r", "i", "Ur", "relocatable"]),
    (Role::NoLink, Value::None, &["version", "help", "thinlto-index-only", "lto-emit-asm", "lto-emit-llvm"]),
    (Role::ExcludeLibraries, Value::EqualsOrNext, &["exclude-libs"]),
    (Role::Report, Value::None, &[
        "t", "v", "trace", "verbose", "stats", "perf", "repro", "time-trace", "save-temps", "print-gc-sections",
        "print-icf-sections", "print-memory-usage",
    ]),
    (Role::Report, Value::EqualsOrNext, &[
        "y", "trace-symbol", "time-trace", "time-trace-granularity", "why-extract", "why-live", "print-archive-stats",
        "print-symbol-order", "reproduce", "save-temps",
    ]),
    (Role::Format, Value::EqualsOrNext, &["b", "format"]),
    (Role::Static, Value::None, &["Bstatic", "dn", "non_shared", "static"]),
    (Role::Dynamic, Value::None, &["Bdynamic", "dy", "call_shared"]),
    (Role::PushState, Value::None, &["push-state"]),
    (Role::PopState, Value::None, &["pop-state"]),
    (Role::Script, Value::EqualsOrNext, &["script", "dT", "default-script"]),
    (Role::LibraryFolder, Value::EqualsOrNext, &["library-path"]),
    (Role::Library, Value::EqualsOrNext, &["library"]),
    (Role::Output, Value::EqualsOrNext, &["output"]),
    (Role::Other, Value::None, &["omagic"]),
    (Role::Other, Value::EqualsOrNext, &[
        "e", "f", "F", "h", "m", "R", "u", "z", "defsym", "dynamic-linker", "dynamic-list", "entry",
        "just-symbols", "mllvm", "oformat", "orphan-handling", "out-implib", "plugin", "plugin-opt",
        "rpath", "rpath-link", "soname", "symbol-ordering-file", "undefined", "version-script", "wrap",
        "Tbss", "Tdata", "Ttext", "Ttext-segment",
    ]),
    (Role::LibraryFolder, Value::JoinedOrNext, &["L"]),
    (Role::Script, Value::JoinedOrNext, &["T"]),
    (Role::Library, Value::JoinedOrNext, &["l"]),
    (Role::Output, Value::JoinedOrNext, &["o"]),
];

#[rustfmt::skip]
const DRIVER: &[(Role, Value, &[&str])] = &[
    (Role::Strip, Value::None, &["s", "gz", "gz=zlib", "gz=zstd"]),
    (Role::Shared, Value::None, &["shared"]),
    (Role::Relocatable, Value::None, &["r"]),
    (Role::NoLink, Value::None, &["c", "E", "S", "###", "fsyntax-only", "version", "help", "emit-static-lib"]),
    (Role::Configuration, Value::EqualsOrNext, &["config"]),
    (Role::AllStatic, Value::None, &["static", "static-pie"]),
    (Role::Report, Value::None, &["t", "save-temps", "save-temps=cwd", "save-temps=obj"]),
    (Role::Linker, Value::EqualsOrNext, &["fuse-ld", "ld-path"]),
    (Role::Output, Value::EqualsOrNext, &["output"]),
    (Role::Other, Value::EqualsOrNext, &[
        "B", "D", "e", "I", "MF", "MQ", "MT", "u", "U", "z", "dumpbase", "dumpdir", "idirafter",
        "imacros", "include", "iquote", "isysroot", "isystem", "mllvm", "param", "resource-dir", "rpath", "specs",
        "sysroot", "target", "Xassembler", "Xclang", "Xpreprocessor",
    ]),
    (Role::LibraryFolder, Value::JoinedOrNext, &["L"]),
    (Role::Script, Value::JoinedOrNext, &["T"]),
    (Role::Library, Value::JoinedOrNext, &["l"]),
    (Role::Output, Value::JoinedOrNext, &["o"]),
    (Role::Language, Value::JoinedOrNext, &["x"]),
];

pub fn meaning(word: &str, is_for_linker: bool) -> Meaning<'_> {
    let with = |role, value| Meaning { role, value };
    let Some(short) = word.strip_prefix('-').filter(|rest| !rest.is_empty()) else {
        return with(Role::Input, Some(word));
    };
    let long = short.strip_prefix('-').unwrap_or(short);
    for &(role, value, names) in if is_for_linker { LINKER } else { DRIVER } {
        let spelling = if value == Value::JoinedOrNext {
            short
        } else {
            long
        };
        for rest in names.iter().filter_map(|name| spelling.strip_prefix(name)) {
            match value {
                Value::None if rest.is_empty() => return with(role, Some("")),
                _ if rest.is_empty() => return with(role, None),
                Value::JoinedOrNext => return with(role, Some(rest)),
                Value::EqualsOrNext if rest.starts_with('=') => {
                    return with(role, Some(&rest[1..]));
                }
                _ => {}
            }
        }
    }
    with(Role::Other, Some(""))
}
