//! Decides, as a linker would, which of the copies of each symbol the program uses.

use super::objects::{DefinitionId, Linkage, Module, Objects, Symbol, SymbolId, SymbolKind};
use crate::arena::Arena;
use crate::hash::{Guid, Map};
use crate::program::ModuleId;

define_id!(
    /// A GUID that some module has.
    NameId
);

#[derive(Clone, Copy)]
struct Prevailing {
    module: ModuleId,
    body: Body,
    rank: Rank,
}

#[derive(Clone, Copy)]
enum Body {
    Function(DefinitionId),
    AliasOf(NameId),
}

/// How good a copy's claim is. Among equals, the first one uploaded prevails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Discarded,
    Weak,
    Strong,
    /// As `Weak` and `Strong`, in a module that an index shows to be linked: an archive member may not be.
    LinkedWeak,
    LinkedStrong,
    Proven,
    Pinned,
}

pub struct Linking {
    by_guid: Map<Guid, NameId>,
    guids: Arena<NameId, Guid>,
    names: Arena<ModuleId, Arena<SymbolId, NameId>>,
    copies: Arena<NameId, Option<Prevailing>>,
}

impl Linking {
    /// `pinned` names the module to take some functions from, whatever the evidence.
    pub fn new(objects: &Objects, pinned: &Map<Guid, ModuleId>) -> Self {
        let mut shown = Map::default();
        let mut linked = vec![false; objects.modules.len()];
        for link in &objects.links {
            let modules: Vec<_> = link
                .modules
                .iter()
                .map(|&hash| objects.module_with(hash))
                .collect();
            for module in modules.iter().flatten() {
                linked[module.0 as usize] = true;
            }
            shown.extend(
                link.copies
                    .iter()
                    .filter_map(|copy| Some(((modules[copy.module as usize]?, copy.guid), copy))),
            );
        }
        let by_linkage = |module: ModuleId, linkage| match (linked[module.0 as usize], linkage) {
            (false, Linkage::Weak) => Rank::Weak,
            (false, _) => Rank::Strong,
            (true, Linkage::Weak) => Rank::LinkedWeak,
            (true, _) => Rank::LinkedStrong,
        };

        let mut linking = Self::intern(objects);
        for (id, module) in objects.modules.iter() {
            for (definition_id, definition) in module.definitions.iter() {
                let guid = module.symbols[definition.symbol].guid;
                let rank = match shown.get(&(id, guid)) {
                    _ if definition.linkage == Linkage::AvailableExternally => continue,
                    _ if pinned.get(&guid) == Some(&id) => Rank::Pinned,
                    Some(copy) if definition.is_discarded(copy.linkage, copy.has_records) => {
                        Rank::Discarded
                    }
                    Some(copy) if copy.has_records => Rank::Proven,
                    _ => by_linkage(id, definition.linkage),
                };
                let copy = Prevailing {
                    module: id,
                    body: Body::Function(definition_id),
                    rank,
                };
                linking.offer(linking.name(id, definition.symbol), copy);
            }
        }
        for (id, module) in objects.modules.iter() {
            for alias in &module.aliases {
                let aliasee = linking.name(id, alias.aliasee);
                // An index does not say which alias prevails. But a module whose weak aliasee lost to another weak
                // copy was loaded after that copy's module, so its weak alias loses to one there.
                let loaded_late = alias.linkage == Linkage::Weak
                    && linking
                        .function(aliasee)
                        .is_some_and(|(winner, definition)| {
                            winner != id
                                && objects.modules[winner].definitions[definition].linkage
                                    == Linkage::Weak
                        });
                let rank = match alias.linkage {
                    _ if loaded_late => Rank::Discarded,
                    Linkage::Strong | Linkage::Local
                        if pinned.get(&linking.guids[aliasee]) == Some(&id) =>
                    {
                        Rank::Pinned
                    }
                    linkage => by_linkage(id, linkage),
                };
                let copy = Prevailing {
                    module: id,
                    body: Body::AliasOf(aliasee),
                    rank,
                };
                linking.offer(linking.name(id, alias.symbol), copy);
            }
        }
        linking
    }

    /// Gives every symbol of every module its name, with one lookup.
    fn intern(objects: &Objects) -> Self {
        let mut by_guid = Map::default();
        by_guid.reserve(
            objects
                .modules
                .rows()
                .iter()
                .map(|module| module.symbols.len())
                .max()
                .unwrap_or(0),
        );
        let mut guids = Arena::default();
        let mut names = Arena::default();
        for module in objects.modules.rows() {
            let name = |symbol: &Symbol| {
                *by_guid
                    .entry(symbol.guid)
                    .or_insert_with(|| guids.push(symbol.guid))
            };
            names.push(module.symbols.rows().iter().map(name).collect());
        }
        Self {
            copies: Arena::filled(None, guids.len()),
            by_guid,
            guids,
            names,
        }
    }

    fn offer(&mut self, name: NameId, copy: Prevailing) {
        let best = self.copies[name].get_or_insert(copy);
        if copy.rank > best.rank {
            *best = copy;
        }
    }

    pub fn guids(&self) -> &Arena<NameId, Guid> {
        &self.guids
    }

    pub fn find(&self, guid: Guid) -> Option<NameId> {
        self.by_guid.get(&guid).copied()
    }

    pub fn name(&self, module: ModuleId, symbol: SymbolId) -> NameId {
        self.names[module][symbol]
    }

    /// The body that runs under this name, unless it is an alias or is in none of the objects.
    pub fn function(&self, name: NameId) -> Option<(ModuleId, DefinitionId)> {
        let Prevailing {
            module,
            body: Body::Function(definition),
            rank,
        } = self.copies[name]?
        else {
            return None;
        };
        (rank != Rank::Discarded).then_some((module, definition))
    }

    /// The function whose clones this alias has too. The back end clones an alias only beside its aliasee, so one
    /// that prevails in another module than its aliasee has none.
    pub fn aliasee(&self, alias: NameId) -> Option<NameId> {
        let Prevailing {
            module,
            body: Body::AliasOf(aliasee),
            ..
        } = self.copies[alias]?
        else {
            return None;
        };
        (self.function(aliasee)?.0 == module).then_some(aliasee)
    }

    /// The function that a module's symbol stands for; `None` for a local one whose GUID another module has taken.
    pub fn callee(&self, id: ModuleId, module: &Module, symbol: SymbolId) -> Option<NameId> {
        let name = self.name(id, symbol);
        let taken = module.symbols[symbol].kind == SymbolKind::Local
            && self.copies[name].is_some_and(|copy| copy.module != id);
        (!taken).then(|| self.aliasee(name).unwrap_or(name))
    }
}
