//! Joins the prevailing copies of all modules into one program, with the summaries' own contexts.

use crate::arena::Arena;
use crate::hash::{Guid, Map, Set};
use crate::program::{Context, FrameId, Function, FunctionId, ModuleId, Program, ProgramBuilder};
use crate::thinlto::linking::{Linking, NameId};
use crate::thinlto::objects::{
    DefinitionId, Linkage, Module, Objects, SiteId, SymbolId, SymbolKind,
};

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
    let functions = Arena::filled(None, linking.guids().len());
    let mut assembler = Assembler {
        linking,
        builder: ProgramBuilder::default(),
        functions,
        doubtful_calls: Set::default(),
    };
    // A module's table has no stack id twice, so alone it is the program's.
    let shared_frames = objects.modules.len() == 1;
    if shared_frames {
        assembler.builder.program.frames =
            std::mem::take(&mut objects.modules.rows_mut()[0].frames);
    }
    assembler.reserve(objects);
    let (origins, shadowed) = assembler.declare_prevailing(objects);
    let imports: Map<ModuleId, Set<Guid>> = (objects.links.iter())
        .filter_map(|link| {
            Some((
                objects.module_with(link.defining?)?,
                link.copies.iter().map(|copy| copy.guid).collect(),
            ))
        })
        .collect();

    let name = |origin: &Origin| {
        let module = &objects.modules[origin.module];
        module
            .name_of(module.definitions[origin.definition].symbol)
            .into()
    };
    let ((), names): (_, Vec<Box<str>>) = rayon::join(
        || {
            for in_module in origins.chunk_by(|a, b| a.module == b.module) {
                let (id, module) = (in_module[0].module, &objects.modules[in_module[0].module]);
                let mut scope = assembler.scope(id, module, imports.get(&id), shared_frames);
                for origin in in_module.iter() {
                    assembler.define(&mut scope, origin);
                }
            }
        },
        || origins.iter().map(name).collect(),
    );
    let mut program = assembler.builder.finish();
    for (origin, name) in origins.iter().zip(names) {
        program.functions[origin.function].name = name;
    }
    Assembled {
        program,
        origins,
        shadowed,
        doubtful_calls: assembler.doubtful_calls,
    }
}

struct Assembler<'a> {
    linking: &'a Linking,
    builder: ProgramBuilder,
    functions: Arena<NameId, Option<FunctionId>>,
    doubtful_calls: Set<FrameId>,
}

/// Translates one module's ids into the program's.
struct Scope<'a> {
    id: ModuleId,
    module: &'a Module,
    /// The functions that the module's back end will see, if its index was sent.
    imports: Option<&'a Set<Guid>>,
    /// Declared symbols whose functions the program had when the module was begun.
    callees: Arena<SymbolId, Option<FunctionId>>,
    /// The same for each call site: fetched in one go, they arrive side by side.
    site_callees: Arena<SiteId, Option<FunctionId>>,
    /// `None` where the module's frame ids are the program's.
    frames: Option<Arena<FrameId, Option<FrameId>>>,
    buffer: Vec<FrameId>,
}

impl Scope<'_> {
    #[inline]
    fn frames<'s>(
        &'s mut self,
        in_module: &'s [FrameId],
        builder: &mut ProgramBuilder,
    ) -> &'s [FrameId] {
        let Some(known) = &mut self.frames else {
            return in_module;
        };
        self.buffer.clear();
        let translate =
            |&frame| *known[frame].get_or_insert_with(|| builder.frame(self.module.frames[frame]));
        self.buffer.extend(in_module.iter().map(translate));
        &self.buffer
    }
}

impl Assembler<'_> {
    fn reserve(&mut self, objects: &Objects) {
        let most = |count: fn(&Module) -> usize| {
            objects.modules.rows().iter().map(count).max().unwrap_or(0)
        };
        self.builder
            .reserve_frames(most(|module| module.frames.len()));
        let program = &mut self.builder.program;
        program.functions.rows_mut().reserve(self.functions.len());
        program.calls.rows_mut().reserve(most(|module| {
            module.site_callees.len() + module.edges.items().len()
        }));
        program
            .contexts
            .rows_mut()
            .reserve(most(|module| module.contexts.len()));
        program.call_frames.reserve(
            program.calls.rows_mut().capacity(),
            most(|module| module.site_frames.items().len()),
        );
        program.context_frames.reserve(
            most(|module| module.contexts.len()),
            most(|module| module.context_frames.items().len()),
        );
    }

    fn scope<'a>(
        &self,
        id: ModuleId,
        module: &'a Module,
        imports: Option<&'a Set<Guid>>,
        shared_frames: bool,
    ) -> Scope<'a> {
        let known = |symbol| {
            let declared = module.symbols[symbol].kind != SymbolKind::Undeclared;
            self.functions[self
                .linking
                .callee(id, module, symbol)
                .filter(|_| declared)?]
        };
        let callees: Arena<SymbolId, _> = module.symbols.ids().map(known).collect();
        Scope {
            id,
            module,
            imports,
            site_callees: module
                .site_callees
                .rows()
                .iter()
                .map(|&symbol| callees[symbol])
                .collect(),
            callees,
            frames: (!shared_frames).then(|| Arena::filled(None, module.frames.len())),
            buffer: Vec::new(),
        }
    }

    /// Numbers the defined functions in the order of their bodies, which later passes then read front to back.
    fn declare_prevailing(&mut self, objects: &Objects) -> (Vec<Origin>, Vec<String>) {
        let linking = self.linking;
        let mut origins = Vec::with_capacity(self.functions.len());
        let mut shadowed = Vec::new();
        for (id, module) in objects.modules.iter() {
            self.builder.program.modules.push(module.hash);
            for (definition, body) in module.definitions.iter() {
                let name = linking.name(id, body.symbol);
                if linking.function(name) == Some((id, definition)) {
                    // Names are copied beside the bodies, on another thread.
                    let function = self.declare(name, Box::default);
                    origins.push(Origin {
                        function,
                        module: id,
                        definition,
                    });
                } else if body.linkage == Linkage::Local && body.has_records() {
                    shadowed.push(format!(
                        "{} in {}",
                        module.name_of(body.symbol),
                        module.name
                    ));
                }
            }
        }
        let aliases = linking
            .guids()
            .iter()
            .filter_map(|(name, &guid)| Some((guid, self.functions[linking.aliasee(name)?]?)));
        self.builder.program.aliases = aliases.collect();
        (origins, shadowed)
    }

    fn declare(&mut self, name: NameId, spelling: impl FnOnce() -> Box<str>) -> FunctionId {
        *self.functions[name].get_or_insert_with(|| {
            let (guid, name) = (self.linking.guids()[name], spelling());
            self.builder.program.functions.push(Function {
                guid,
                name,
                ..Function::default()
            })
        })
    }

    /// Finds, or declares, a callee that the scope does not know yet.
    #[cold]
    fn resolve(&mut self, scope: &Scope, symbol: SymbolId) -> Option<FunctionId> {
        let named = &scope.module.symbols[symbol];
        // The back end promotes an indirect call only to a target that it can name.
        if named.kind == SymbolKind::Undeclared
            && scope
                .imports
                .is_some_and(|imports| !imports.contains(&named.guid))
        {
            return None;
        }
        Some(
            self.declare(self.linking.callee(scope.id, scope.module, symbol)?, || {
                scope.module.name_of(symbol).into()
            }),
        )
    }

    fn define(&mut self, scope: &mut Scope, origin: &Origin) {
        let module = scope.module;
        let definition = &module.definitions[origin.definition];
        let function = self.builder.define(origin.function);
        function.module = Some(scope.id);
        function.size = definition.instructions;

        let may_be_doubtful = definition.has_indirect_calls && scope.imports.is_none();
        for (site, frames) in module
            .site_frames
            .range(definition.sites)
            .filter(|(_, frames)| !frames.is_empty())
        {
            let callee =
                scope.site_callees[site].or_else(|| self.resolve(scope, module.site_callees[site]));
            let frames = scope.frames(frames, &mut self.builder);
            if may_be_doubtful
                && module.symbols[module.site_callees[site]].kind == SymbolKind::Undeclared
            {
                self.doubtful_calls.insert(frames[0]);
            }
            self.builder.call(callee, frames);
        }
        for edge in module.edges[origin.definition]
            .iter()
            .filter(|edge| edge.tail)
        {
            // An edge to an undeclared target is an indirect call, which a tail-call record cannot redirect.
            let is_declared = || module.symbols[edge.callee].kind != SymbolKind::Undeclared;
            if let Some(callee) = scope.callees[edge.callee]
                .or_else(|| self.resolve(scope, is_declared().then_some(edge.callee)?))
            {
                self.builder.call(Some(callee), &[]);
            }
        }
        for allocation in definition.allocations.ids() {
            self.builder.allocation([]);
            for context in module.allocations[allocation].ids() {
                let frames = scope.frames(&module.context_frames[context], &mut self.builder);
                let context = module.contexts[context];
                self.builder.context(
                    Context {
                        bytes: context.bytes.max(1),
                        ..context
                    },
                    frames.iter().copied(),
                );
            }
        }
    }
}
