//! Numbers the modules, places and stacks of all recorded processes, so that equal ones are one.

use std::fs::{self, File};
use std::path::Path;

use super::ledger::Stack;
use crate::arena::Id;
use crate::error::{Warning, WarningCode};
use crate::formats::Limits;
use crate::formats::recording::{self, Context, Document, Module, Place, StackEnding};
use crate::formats::symbols::{Binary, DebugFiles};
use crate::formats::unpack::Bytes;
use crate::hash::Map;
use crate::native::allocator::is_runtime_library;
use crate::processes::memory::{MappedFile, Mapping};

define_id!(
    /// An index into the document's contexts.
    ContextId
);

pub struct Catalog {
    /// Its contexts have only their stacks.
    pub document: Document,
    /// By the identity of the file. `None` if it cannot be read.
    module_of_file: Map<String, Option<usize>>,
    files: Vec<ModuleFile>,
    places: Map<(Option<usize>, u64), usize>,
    contexts: Map<(Vec<usize>, StackEnding), ContextId>,
}

struct ModuleFile {
    binary: Binary,
    /// If the debug info was stripped from it.
    separate: Option<Binary>,
    /// Those that have no frames yet.
    new_places: Vec<usize>,
}

impl Catalog {
    pub fn new(command: String) -> Self {
        Self {
            document: Document::new(command),
            module_of_file: Map::default(),
            files: Vec::new(),
            places: Map::default(),
            contexts: Map::default(),
        }
    }

    /// `process` is the folder in `/proc` of the process that has these mappings.
    pub fn context(&mut self, stack: &Stack, mappings: &[Mapping], process: &Path) -> ContextId {
        let calls = stack
            .addresses
            .iter()
            .map(|address| address.wrapping_sub(1));
        let places = calls
            .map(|address| self.place(address, mappings, process))
            .collect();
        self.intern(places, stack.ending)
    }

    /// For the samples of a process whose ledger has no room for more stacks.
    pub fn context_without_stack(&mut self) -> ContextId {
        self.intern(Vec::new(), StackEnding::Broken)
    }

    fn intern(&mut self, stack: Vec<usize>, ending: StackEnding) -> ContextId {
        let contexts = &mut self.document.contexts;
        *(self.contexts.entry((stack, ending))).or_insert_with_key(|(stack, _)| {
            contexts.push(Context {
                stack: stack.clone(),
                ending,
                ..Context::default()
            });
            ContextId::new(contexts.len() - 1)
        })
    }

    fn place(&mut self, address: u64, mappings: &[Mapping], process: &Path) -> usize {
        let mut in_module = || {
            let after = mappings.partition_point(|mapping| mapping.addresses.end <= address);
            let mapping = mappings
                .get(after)
                .filter(|it| it.addresses.contains(&address))?;
            let file = mapping.file.as_ref()?;
            let module = self.module(file, process)?;
            let offset = address - mapping.addresses.start + file.offset;
            Some((
                Some(module),
                self.files[module].binary.address_of_offset(offset)?,
            ))
        };
        // Generated code has other addresses in every run, and any number of them.
        let (module, address) = in_module().unwrap_or((None, 0));
        *self.places.entry((module, address)).or_insert_with(|| {
            let place = self.document.places.len();
            self.document.places.push(Place {
                module,
                address,
                ..Place::default()
            });
            if let Some(module) = module {
                self.files[module].new_places.push(place);
            }
            place
        })
    }

    fn module(&mut self, file: &MappedFile, process: &Path) -> Option<usize> {
        if let Some(&known) = self.module_of_file.get(&file.identity) {
            return known;
        }
        let module = self.add_module(file, process);
        self.module_of_file.insert(file.identity.clone(), module);
        module
    }

    /// The executable can be read even if it has been deleted or replaced.
    fn add_module(&mut self, file: &MappedFile, process: &Path) -> Option<usize> {
        let executable = process.join("exe");
        let is_executable =
            fs::read_link(&executable).is_ok_and(|path| path == Path::new(&file.path));
        let opened = File::open(if is_executable {
            &executable
        } else {
            Path::new(&file.path)
        });
        let path = file.path.trim_end_matches(" (deleted)");
        let binary = Binary::new(path, Bytes::map(&opened.ok()?).ok()?).ok()?;
        let name = path.rsplit('/').next().unwrap_or(path);
        // No link reaches into those, so their frames would only hide the program's call.
        let separate = (!is_runtime_library(name))
            .then(|| binary.separate_on_disk())
            .flatten();
        self.document.modules.push(Module {
            name: name.into(),
            build_id: binary.build_id.to_string(),
            is_executable,
            has_debug_info: binary.has_debug_info || separate.is_some(),
        });
        self.files.push(ModuleFile {
            binary,
            separate,
            new_places: Vec::new(),
        });
        Some(self.files.len() - 1)
    }

    /// A module whose debug info is damaged is treated as one that has none.
    pub fn symbolize_new_places(&mut self) {
        for (module, file) in self.files.iter_mut().enumerate() {
            let places = std::mem::take(&mut file.new_places);
            let binary = file.separate.as_ref().unwrap_or(&file.binary);
            let files = DebugFiles::beside(binary.name.as_ref());
            if !places.is_empty()
                && let Err(error) = recording::symbolize(
                    &mut self.document,
                    &places,
                    binary,
                    files,
                    Limits::local(),
                )
                && std::mem::take(&mut self.document.modules[module].has_debug_info)
            {
                let message = format!("took no frames from {}: {}", binary.name, error.cause);
                (self.document.warnings).push(Warning::new(
                    WarningCode::NoDebugInfo,
                    message,
                    error.remedy,
                ));
            }
        }
    }
}
