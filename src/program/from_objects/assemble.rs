//! Joins the prevailing copies of all modules into one program, with the summaries' own contexts.

use super::linking::Linking;
use super::{DefinitionId, Linkage, Module, Objects, SymbolId, SymbolKind};
use crate::arena::{Arena, Id};
use crate::hash::{Guid, Map, Set};
use crate::program::{Context, FrameId, FunctionId, ModuleId, Program, ProgramBuilder};

pub struct Assembled {
    pub program: Program,
    /// The defined functions, in the order of their calls and allocations.
    pub origins: Vec<Origin>,
    /// Local functions that were left out, because one of the same file and name is in another module.
    pub shadowed: Vec<String>,
    /// The first frames of indirect calls with profiled targets that the back end may be unable to reach.
    pub doubtful_calls: Set<FrameId>,
}

#[derive(Clone, Copy)]
pub struct Origin {
    pub function: FunctionId,
    pub module: ModuleId,
    pub definition: DefinitionId,
}

pub fn assemble(objects: &mut Objects, linking: &Linking) -> Assembled {
    let mut assembler = Assembler { linking, builder: ProgramBuilder::default(), doubtful_calls: Set::default() };
    let (mut origins, mut shadowed) = (Vec::with_capacity(linking.len()), Vec::new());
    // A module's table has no stack id twice, so alone it is the program's.
    let shared_frames = match &mut objects.modules.rows_mut()[..] {
        [only] => {
            assembler.builder.program.frames = std::mem::take(&mut only.frames);
            true
        }
        _ => false,
    };
    assembler.reserve(objects);
    assembler.declare_aliases(objects);
    let imports: Map<ModuleId, Set<Guid>> = (objects.links.iter())
        .filter_map(|link| Some((objects.module_with(link.own?)?, link.copies.iter().map(|copy| copy.guid).collect())))
        .collect();

    for (id, module) in objects.modules.iter() {
        assembler.builder.program.modules.push(module.hash);
        let mut scope = Scope {
            id,
            module,
            imports: imports.get(&id),
            callees: Arena::filled(None, module.symbols.len()),
            frames: (!shared_frames).then(|| Arena::filled(None, module.frames.len())),
            buffer: Vec::new(),
        };
        for (definition, body) in module.definitions.iter() {
            match linking.function(module.symbols[body.symbol].guid) {
                Some(copy) if copy == (id, definition) => {
                    origins.extend(assembler.define(&mut scope, definition).map(|function| Origin {
                        function,
                        module: id,
                        definition,
                    }));
                }
                _ if body.linkage == Linkage::Local && body.has_records() => {
                    shadowed.push(format!("{} in {}", module.name_of(body.symbol), module.name));
                }
                _ => {}
            }
        }
    }
    Assembled { program: assembler.builder.finish(), origins, shadowed, doubtful_calls: assembler.doubtful_calls }
}

struct Assembler<'a> {
    linking: &'a Linking,
    builder: ProgramBuilder,
    doubtful_calls: Set<FrameId>,
}

/// Translates one module's ids into the program's, each on first use.
struct Scope<'a> {
    id: ModuleId,
    module: &'a Module,
    /// The functions that the module's back end will see, if its index was sent.
    imports: Option<&'a Set<Guid>>,
    callees: Arena<SymbolId, Option<Option<FunctionId>>>,
    /// `None` where the module's frame ids are the program's.
    frames: Option<Arena<FrameId, Option<FrameId>>>,
    buffer: Vec<FrameId>,
}

impl Scope<'_> {
    #[inline]
    fn frames<'s>(&'s mut self, own: &'s [FrameId], builder: &mut ProgramBuilder) -> &'s [FrameId] {
        let Some(known) = &mut self.frames else { return own };
        self.buffer.clear();
        let translate = |&frame| *known[frame].get_or_insert_with(|| builder.frame(self.module.frames[frame]));
        self.buffer.extend(own.iter().map(translate));
        &self.buffer
    }
}

impl Assembler<'_> {
    fn reserve(&mut self, objects: &Objects) {
        let most = |count: fn(&Module) -> usize| objects.modules.rows().iter().map(count).max().unwrap_or(0);
        self.builder
            .reserve(most(|module| module.symbols.len()).max(self.linking.len()), most(|module| module.frames.len()));
        let program = &mut self.builder.program;
        program.calls.rows_mut().reserve(most(|module| module.site_callees.len() + module.edges.items().len()));
        program.contexts.rows_mut().reserve(most(|module| module.contexts.len()));
    }

    fn declare_aliases(&mut self, objects: &Objects) {
        let mut declared = Set::default();
        for module in objects.modules.rows() {
            for alias in module.aliases.iter().map(|alias| module.symbols[alias.symbol].guid) {
                if let Some(aliasee) = self.linking.aliasee(alias).filter(|_| declared.insert(alias)) {
                    let function = self.builder.function(aliasee);
                    self.builder.alias(alias, function);
                }
            }
        }
    }

    #[inline]
    fn function(&mut self, scope: &mut Scope, symbol: SymbolId) -> Option<FunctionId> {
        let function = scope.callees[symbol].unwrap_or_else(|| self.declare(scope, symbol));
        *scope.callees[symbol].insert(function)
    }

    fn declare(&mut self, scope: &Scope, symbol: SymbolId) -> Option<FunctionId> {
        let (module, own) = (scope.module, &scope.module.symbols[symbol]);
        // The back end promotes an indirect call only to a target that it can name.
        if own.kind == SymbolKind::Undeclared && scope.imports.is_some_and(|imports| !imports.contains(&own.guid)) {
            return None;
        }
        let guid = self.linking.callee(scope.id, module, symbol)?;
        let id = self.builder.function(guid);
        let function = &mut self.builder.program.functions[id];
        if function.name.is_empty() && guid == own.guid {
            function.name = module.name_of(symbol).into();
        }
        Some(id)
    }

    fn define(&mut self, scope: &mut Scope, id: DefinitionId) -> Option<FunctionId> {
        let module = scope.module;
        let definition = &module.definitions[id];
        let defined = self.function(scope, definition.symbol)?;
        let function = self.builder.define(defined);
        (function.module, function.instructions) = (Some(scope.id), definition.instructions);

        for site in definition.sites.ids().filter(|&site| !module.site_frames[site].is_empty()) {
            let symbol = module.site_callees[site];
            let callee = self.function(scope, symbol);
            let may_be_doubtful = definition.has_indirect_calls && scope.imports.is_none();
            let frames = scope.frames(&module.site_frames[site], &mut self.builder);
            if may_be_doubtful && module.symbols[symbol].kind == SymbolKind::Undeclared {
                self.doubtful_calls.insert(frames[0]);
            }
            self.builder.call(callee, frames);
        }
        for edge in module.edges[id].iter().filter(|edge| edge.tail) {
            // An edge to an undeclared target is an indirect call, which a tail-call record cannot redirect.
            if module.symbols[edge.callee].kind != SymbolKind::Undeclared
                && let Some(callee) = self.function(scope, edge.callee)
            {
                self.builder.call(Some(callee), &[]);
            }
        }
        for allocation in definition.allocations.ids() {
            self.builder.allocation([]);
            for context in module.allocations[allocation].ids() {
                let frames = scope.frames(&module.context_frames[context], &mut self.builder);
                let context = module.contexts[context];
                self.builder.context(Context { bytes: context.bytes.max(1), ..context }, frames.iter().copied());
            }
        }
        Some(defined)
    }
}
