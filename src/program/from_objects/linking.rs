//! Decides, as a linker would, which of the copies of each symbol the program uses.

use super::{DefinitionId, Linkage, Module, Objects, SymbolId, SymbolKind};
use crate::hash::{Guid, Map};
use crate::program::ModuleId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prevailing {
    pub module: ModuleId,
    pub body: Body,
    rank: Rank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Function(DefinitionId),
    AliasOf(Guid),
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
    copies: Map<Guid, Prevailing>,
}

impl Linking {
    /// `pinned` names the module to take some functions from, whatever the evidence.
    pub fn new(objects: &Objects, pinned: &Map<Guid, ModuleId>) -> Self {
        let mut shown = Map::default();
        let mut linked = vec![false; objects.modules.len()];
        for link in &objects.links {
            let modules: Vec<_> = link.modules.iter().map(|&hash| objects.module_with(hash)).collect();
            modules.iter().flatten().for_each(|module| linked[module.0 as usize] = true);
            shown.extend(
                link.copies.iter().filter_map(|copy| Some(((modules[copy.module as usize]?, copy.guid), copy))),
            );
        }
        let by_linkage = |module: ModuleId, linkage| match (linked[module.0 as usize], linkage) {
            (false, Linkage::Weak) => Rank::Weak,
            (false, _) => Rank::Strong,
            (true, Linkage::Weak) => Rank::LinkedWeak,
            (true, _) => Rank::LinkedStrong,
        };

        let mut linking = Self { copies: Map::default() };
        linking.copies.reserve(objects.modules.rows().iter().map(|module| module.definitions.len()).max().unwrap_or(0));
        for (id, module) in objects.modules.iter() {
            for (definition_id, definition) in module.definitions.iter() {
                let guid = module.symbols[definition.symbol].guid;
                let rank = match shown.get(&(id, guid)) {
                    _ if definition.linkage == Linkage::AvailableExternally => continue,
                    _ if pinned.get(&guid) == Some(&id) => Rank::Pinned,
                    Some(copy) if definition.is_discarded(copy.linkage, copy.has_records) => Rank::Discarded,
                    Some(copy) if copy.has_records => Rank::Proven,
                    _ => by_linkage(id, definition.linkage),
                };
                linking.offer(guid, Prevailing { module: id, body: Body::Function(definition_id), rank });
            }
        }
        for (id, module) in objects.modules.iter() {
            for alias in &module.aliases {
                let aliasee = module.symbols[alias.aliasee].guid;
                // An index does not say which alias prevails. But a module whose weak aliasee lost to another weak
                // copy was loaded after that copy's module, so its weak alias loses to one there.
                let loaded_late = alias.linkage == Linkage::Weak
                    && linking.function(aliasee).is_some_and(|(winner, definition)| {
                        winner != id && objects.modules[winner].definitions[definition].linkage == Linkage::Weak
                    });
                let rank = match alias.linkage {
                    _ if loaded_late => Rank::Discarded,
                    Linkage::Strong | Linkage::Local if pinned.get(&aliasee) == Some(&id) => Rank::Pinned,
                    linkage => by_linkage(id, linkage),
                };
                let copy = Prevailing { module: id, body: Body::AliasOf(aliasee), rank };
                linking.offer(module.symbols[alias.symbol].guid, copy);
            }
        }
        linking
    }

    fn offer(&mut self, guid: Guid, copy: Prevailing) {
        let best = self.copies.entry(guid).or_insert(copy);
        if copy.rank > best.rank {
            *best = copy;
        }
    }

    pub fn len(&self) -> usize {
        self.copies.len()
    }

    /// The body that runs under this name, unless it is an alias or is in none of the objects.
    pub fn function(&self, guid: Guid) -> Option<(ModuleId, DefinitionId)> {
        match self.copies.get(&guid)? {
            &Prevailing { module, body: Body::Function(definition), rank } if rank != Rank::Discarded => {
                Some((module, definition))
            }
            _ => None,
        }
    }

    /// The function whose clones this alias has too. The back end clones an alias only beside its aliasee, so one
    /// that prevails in another module than its aliasee has none.
    pub fn aliasee(&self, alias: Guid) -> Option<Guid> {
        let &Prevailing { module, body: Body::AliasOf(aliasee), .. } = self.copies.get(&alias)? else { return None };
        (self.function(aliasee)?.0 == module).then_some(aliasee)
    }

    /// The function that a module's symbol stands for; `None` for a local one whose GUID another module has taken.
    pub fn callee(&self, id: ModuleId, module: &Module, symbol: SymbolId) -> Option<Guid> {
        let symbol = &module.symbols[symbol];
        match self.copies.get(&symbol.guid) {
            Some(copy) if symbol.kind == SymbolKind::Local && copy.module != id => None,
            Some(Prevailing { body: Body::AliasOf(_), .. }) => self.aliasee(symbol.guid).or(Some(symbol.guid)),
            _ => Some(symbol.guid),
        }
    }
}
