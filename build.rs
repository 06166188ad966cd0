//! Compiles the library that `coldcall record` preloads, so that the machine which records needs no compiler.

#[path = "src/native/allocator/functions.rs"]
mod functions;

use std::path::PathBuf;
use std::{env, fs};

/// As in `runtime/loader.h`.
const NAME: &str = "libcoldcall-sampler.so";
/// Every allocator has these, so to export them changes nothing that a program can ask.
const EXPORTED: [&str; 5] = ["malloc", "calloc", "realloc", "free", "malloc_usable_size"];

/// The lists that `runtime/symbols.h` describes.
fn link_facts() -> String {
    let mut taken_over = String::new();
    for prefix in ["", "mi_", "tc_"] {
        for (shape, names) in functions::TAKEN_OVER {
            let may_have_prefix = |name: &&&str| prefix.is_empty() || !name.starts_with('_');
            for name in names.iter().filter(may_have_prefix) {
                let symbol = format!("{prefix}{name}");
                let way = match EXPORTED.contains(&&*symbol) {
                    true => "EXPORTED",
                    false => "REBOUND",
                };
                taken_over += &format!(" apply({shape}, {symbol}, of_, {way})");
            }
        }
    }
    let harmless = functions::HARMLESS.map(|start| format!(" apply({start:?})"));
    format!(
        "#define HINTED(apply)\n\
         #define TAKEN_OVER(apply){taken_over}\n\
         #define HARMLESS(apply){}\n\
         #define FAMILIES(apply) apply(of_, malloc, free, malloc_usable_size, unasked, false)\n\
         #define JEMALLOCS(apply) apply(of_, mallctl, mallctlnametomib)\n",
        harmless.concat()
    )
}

fn main() {
    println!("cargo::rerun-if-changed=runtime");
    println!("cargo::rerun-if-changed=src/native/allocator/functions.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let library = folder.join(NAME);
    let target = env::var("TARGET").expect("cargo sets it");
    if !target.starts_with("x86_64-") || !target.contains("-linux") {
        // `coldcall record` then says that it cannot run here.
        fs::write(library, []).expect("cargo's folder can be written");
        return;
    }
    fs::write(folder.join("link_facts.h"), link_facts()).expect("cargo's folder can be written");

    let mut compiler = cc::Build::new();
    compiler
        .opt_level(2)
        .debug(false)
        .warnings(false)
        .include(&folder);
    let mut command = compiler.get_compiler().to_command();
    command.args([
        "-std=gnu11",
        "-fPIC",
        "-fno-builtin",
        "-fno-lto",
        "-fasynchronous-unwind-tables",
    ]);
    command.args([
        "-shared",
        "-Wl,-z,now,-Bsymbolic-functions",
        &format!("-Wl,-soname,{NAME}"),
    ]);
    let status = command
        .arg("runtime/preload.c")
        .arg("-o")
        .arg(library)
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "{command:?} failed"
    );
}
