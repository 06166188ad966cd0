//! Compiles one of the sources in `runtime/` for a link.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::error::InputError;
use crate::native::linker::command::Argument;
use crate::native::linker::{FirstLink, Runtime};
use crate::profile::AllocationFunction;

/// Files of `runtime/`, each as its path and its text.
macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../../runtime/", $path)))),*]
    };
}

type Files = &'static [(&'static str, &'static str)];

pub const FOR_COUNTING: Files = embedded!("count.c", "symbols.h");
pub const FOR_LIBRARY: Files = embedded!("library.c", "symbols.h");
pub const FOR_EXECUTABLE: Files = embedded!(
    "executable.c",
    "families.h",
    "forks.h",
    "loader.h",
    "mallctl.h",
    "sampling.h",
    "stand_ins.h",
    "start.h",
    "symbols.h",
    "system.h",
    "taken_over.h",
    "heap/chunks.h",
    "heap/heap.h",
    "heap/layout.h",
    "heap/lists.h",
    "heap/marks.h",
    "heap/pages.h",
    "heap/regions.h",
    "heap/freeing.h",
    "heap/holes.h",
    "heap/spares.h",
    "heap/placement.h",
    "heap/threads.h",
    "sampler/cfi.h",
    "sampler/ledger.h",
    "sampler/pace.h",
    "sampler/sampler.h",
    "sampler/slots.h",
    "sampler/stacks.h",
    "heap/spans.h",
    "heap/spill.h",
);

/// As in `runtime/symbols.h`.
const OFFERS_SYMBOL: &str = "coldcall_heap_offers";

pub struct Source {
    files: Files,
    /// The lists of `link_facts.h`, which `runtime/symbols.h` describes. An entry is a macro's arguments.
    lists: BTreeMap<&'static str, Vec<String>>,
    pub runtime: Runtime,
    /// What the output should export, if it has a dynamic symbol table.
    exported: Vec<String>,
}

impl Source {
    pub fn new(files: Files, hinted: &[&AllocationFunction]) -> Self {
        let mut source = Self {
            files,
            lists: BTreeMap::new(),
            runtime: Runtime::default(),
            exported: Vec::new(),
        };
        let entry = |function: &&AllocationFunction| {
            let (prefix, base) = AllocationFunction::split_prefix(function.symbol)?;
            let (shape, family) = (shape_of(base), family_name(prefix));
            Some(format!("{shape}, {}, {family}", function.symbol))
        };
        source.list("HINTED", hinted.iter().filter_map(entry));
        source
    }

    pub fn list(&mut self, name: &'static str, entries: impl IntoIterator<Item = String>) {
        self.lists.entry(name).or_default().extend(entries);
    }

    pub fn add_option(&mut self, option: impl Into<String>) {
        self.runtime.arguments.push(Argument::for_linker(option));
    }

    /// The list of hinted functions goes with them, for shared libraries to use.
    pub fn export(&mut self, symbols: impl IntoIterator<Item = String>) {
        self.exported = symbols.into_iter().chain([OFFERS_SYMBOL.into()]).collect();
    }

    /// Returns what the second link needs.
    pub fn build(&self, first: &FirstLink, cold_hint: u8) -> Result<Runtime, InputError> {
        let facts = self.facts(cold_hint);
        let object = first.compile(&[self.files, &[("link_facts.h", &facts)]].concat())?;
        let mut runtime = self.runtime.clone();
        let arguments = &mut runtime.arguments;
        arguments.insert(0, Argument::input(&object));
        if !self.exported.is_empty() {
            let list = format!("{{ {}; }};\n", self.exported.join("; "));
            let path = first.write_file("exports.list", &list)?;
            arguments.push(Argument::for_linker(format!(
                "--dynamic-list={}",
                path.display()
            )));
        }
        // These are apart from the C library before glibc 2.34.
        arguments.extend(["-lpthread", "-ldl"].map(Argument::for_linker));
        Ok(runtime)
    }

    fn facts(&self, cold_hint: u8) -> String {
        let mut text = format!("#define COLD_HINT {cold_hint}\n");
        for (name, entries) in &self.lists {
            let entries: String = entries
                .iter()
                .map(|entry| format!(" apply({entry})"))
                .collect();
            writeln!(text, "#define {name}(apply){entries}").expect("a string takes any text");
        }
        text
    }
}

/// What C calls the functions with this prefix.
pub fn family_name(prefix: &str) -> String {
    format!("of_{prefix}")
}

fn shape_of(function: &AllocationFunction) -> String {
    if !function.is_operator_new() {
        return function.symbol.to_uppercase();
    }
    let word_if = |part: &str, word| {
        if function.symbol.contains(part) {
            word
        } else {
            ""
        }
    };
    let (aligned, nothrow) = (
        word_if("align_val_t", "ALIGNED_"),
        word_if("nothrow_t", "NOTHROW_"),
    );
    format!("{aligned}{nothrow}NEW")
}
