//! What a link's own code means for hints: the overloads that it has, and the registers that it spares.

use object::{Object, ObjectSymbol};

use super::first::FirstLink;
use crate::hash::Set;
use crate::native::target::{Destination, Function, Target};
use crate::profile::AllocationFunction;

impl FirstLink<'_> {
    /// Whether keeping the overloads has brought some into the target that a plain link leaves out.
    pub(super) fn has_overloads_beyond<'p>(&self, plain: &impl Object<'p>) -> bool {
        let Ok(target) = object::File::parse(&*self.target) else {
            return false;
        };
        let functions = &self.allocation_functions;
        count_overloads(&target, functions) > count_overloads(plain, functions)
    }

    /// Whether callers may keep values in registers that the ABI lets this function change, as a hint would.
    ///
    /// GCC does that at `-O2` (`-fipa-ra`) for a function of the same object that calls nothing outside it.
    pub fn may_spare_registers(&self, target: &Target, function: &AllocationFunction) -> bool {
        let mut definitions = target.functions_named(function.symbol.as_bytes());
        definitions.any(|definition| self.is_known_whole_to_gcc(target, definition))
    }

    fn is_known_whole_to_gcc(&self, target: &Target, start: &Function) -> bool {
        let object_of = |function| self.origins.find(function).ok().map(|origin| origin.object);
        let Some(home) = object_of(start).filter(|home| home.object.may_be_from_gcc()) else {
            return false;
        };
        let mut seen = Set::from_iter([start.address]);
        let mut pending = vec![start];
        while let Some(function) = pending.pop() {
            for site in target.sites(function).unwrap_or_default() {
                let Destination::Function(address) = site.destination else {
                    return false;
                };
                let callee = target.function_at(address);
                if !callee
                    .and_then(object_of)
                    .is_some_and(|other| std::ptr::eq(other, home))
                {
                    return false;
                }
                pending.extend(callee.filter(|_| seen.insert(address)));
            }
        }
        true
    }
}

fn count_overloads<'a>(file: &impl Object<'a>, functions: &[&AllocationFunction]) -> usize {
    let is_overload = |name: &[u8]| {
        functions
            .iter()
            .any(|it| it.hinted_symbol.as_bytes() == name)
    };
    let defined = file
        .symbols()
        .filter(|symbol| !functions.is_empty() && symbol.is_definition());
    defined
        .filter(|symbol| symbol.name_bytes().is_ok_and(is_overload))
        .count()
}

pub fn defines_overload(target: &Target, function: &AllocationFunction) -> bool {
    let mut definitions = target.functions_named(function.hinted_symbol.as_bytes());
    definitions.next().is_some()
}
