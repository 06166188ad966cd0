//! Frames of the profile and of the target, in a form in which they can be compared.

use super::gcc_names;
use crate::arena::{Arena, Id};
use crate::formats::symbols::SourceFrame;
use crate::hash::{Guid, Map, Set};
use crate::native::matching::disassembly::Code;
use crate::native::matching::names::{self, Aliases};
use crate::native::matching::sites::Position;
use crate::native::target::Destination;
use crate::profile::{AllocationFunction, Ending, Location, LocationId, Profile, SampleId};

/// An allocation function of the program's own is looked for among this many inner frames.
const ALLOCATOR_FRAMES: usize = 4;
/// Frames further out count as cut off. It bounds the depth of the search's recursion.
const MOST_FRAMES: usize = 512;

/// What has become of a frame of the profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    #[default]
    InPlace,
    Aligned,
    Ambiguous,
    Gone,
}

/// The new place of each position that has one. A call that was not found gets one that no call has.
pub type Moves = Map<Position, (Position, Fate)>;

/// A frame of a context.
#[derive(Clone, Copy, Debug)]
pub struct ContextFrame {
    pub position: Position,
    /// In the profiled build, the next frame outwards was part of the same machine call.
    pub inlined: bool,
}

/// A context's frames.
pub struct Stack {
    /// Innermost first.
    pub frames: Vec<ContextFrame>,
    /// If not, the outermost function is `main` or was called by a library.
    pub is_cut_short: bool,
}

/// A frame of a site.
#[derive(Clone, Copy, Debug)]
pub struct SiteFrame {
    pub position: Position,
    /// The offset that line 0 has in this function.
    pub offset_of_line_0: u16,
    /// The profiled build may have made a tail call here, which leaves no frame.
    pub may_be_missing: bool,
}

impl SiteFrame {
    /// Whether the compiler merged calls from several places into this one.
    pub fn is_merged(&self) -> bool {
        self.position.line_offset == self.offset_of_line_0 || self.position.column == 0
    }

    /// Whether the two can be one call, given that either build may have merged it with others.
    pub fn is_compatible(&self, other: Position) -> bool {
        let position = self.position;
        let has_line_0 = [position.line_offset, other.line_offset].contains(&self.offset_of_line_0);
        let columns_agree =
            position.column == other.column || position.column == 0 || other.column == 0;
        position.function == other.function
            && (has_line_0 || position.line_offset == other.line_offset && columns_agree)
    }
}

pub struct Frames<'p> {
    profile: &'p Profile,
    pub aliases: Aliases,
    /// Where each frame is in the target's source.
    pub of_location: Arena<LocationId, ContextFrame>,
    pub fates: Arena<LocationId, Fate>,
    /// The profile's first spelling of each of its positions.
    profiled: Map<Position, LocationId>,
    profiled_functions: Set<Guid>,
    allocators: Set<Guid>,
    /// The direct tail calls of the profiled build, as caller and callee.
    tail_calls: Set<(Guid, Guid)>,
    /// The first lines that the target's debug info lacks: those of cold parts, and of GCC's lambdas.
    first_lines: Map<Guid, u32>,
}

impl<'p> Frames<'p> {
    pub fn new(profile: &'p Profile, code: &Code, allocators: &[&AllocationFunction]) -> Self {
        let mut aliases = find_aliases(code);
        let mut first_lines = gcc_names::unite(code, profile, &mut aliases);
        first_lines.extend(first_lines_of_cold_parts(code, &aliases));
        let mut of_location = Arena::default();
        let mut profiled = Map::default();
        for (id, location) in profile.locations.iter() {
            let position = Position {
                function: aliases.canonical(location.function),
                line_offset: location.line_offset as u16,
                column: location.column,
            };
            profiled.entry(position).or_insert(id);
            of_location.push(ContextFrame {
                position,
                inlined: location.inlined,
            });
        }
        let tail_calls = profile.tail_calls.iter();
        Self {
            profile,
            fates: Arena::filled(Fate::InPlace, of_location.len()),
            of_location,
            profiled_functions: profiled.keys().map(|position| position.function).collect(),
            profiled,
            tail_calls: tail_calls
                .map(|&(caller, callee)| (aliases.canonical(caller), aliases.canonical(callee)))
                .collect(),
            allocators: allocators
                .iter()
                .map(|allocator| aliases.of_name(allocator.symbol.as_bytes()))
                .collect(),
            first_lines,
            aliases,
        }
    }

    pub fn follow(&mut self, moves: &Moves) {
        self.profiled.clear();
        for location in self.of_location.ids() {
            let position = &mut self.of_location[location].position;
            if let Some(&(moved, fate)) = moves.get(position) {
                *position = moved;
                self.fates[location] = fate;
            }
            self.profiled.entry(*position).or_insert(location);
        }
    }

    pub fn is_allocator(&self, function: Guid) -> bool {
        self.allocators.contains(&function)
    }

    /// A program's own `operator new` has frames, but the hint goes on the call of it.
    pub fn stack(&self, sample: SampleId) -> Stack {
        let locations = self.profile.stacks[sample].iter();
        let frames = locations.map(|&location| self.of_location[location]);
        let is_allocator = |frame: ContextFrame| self.is_allocator(frame.position.function);
        let outermost = frames
            .clone()
            .take(ALLOCATOR_FRAMES)
            .rposition(is_allocator);
        let frames = frames.skip(outermost.map_or(0, |outermost| outermost + 1));
        // A broken stack is not cut short: the unwinder gets lost in a library, above the return address.
        let is_at_limit = self.profile.endings.rows().get(sample.index()) == Some(&Ending::AtLimit);
        let is_too_deep = frames.len() > MOST_FRAMES;
        let frames: Vec<_> = frames.take(MOST_FRAMES).collect();
        let ends_within_a_call = frames.last().is_some_and(|frame| frame.inlined);
        Stack {
            frames,
            is_cut_short: is_at_limit || is_too_deep || ends_within_a_call,
        }
    }

    pub fn of_site(&self, frame: &SourceFrame) -> SiteFrame {
        let first_line = self.first_lines.get(&frame.function);
        let first_line = first_line.copied().unwrap_or(frame.first_line);
        let position = Position {
            function: self.aliases.canonical(frame.function),
            line_offset: frame.line.wrapping_sub(first_line) as u16,
            column: frame.column,
        };
        SiteFrame {
            position,
            offset_of_line_0: first_line.wrapping_neg() as u16,
            may_be_missing: !self.has_position(position),
        }
    }

    pub fn has_position(&self, position: Position) -> bool {
        self.profiled.contains_key(&position)
    }

    pub fn has_function(&self, function: Guid) -> bool {
        self.profiled_functions.contains(&function)
    }

    pub fn has_tail_call(&self, caller: Guid, callee: Guid) -> bool {
        self.tail_calls.contains(&(caller, callee))
    }

    pub fn worst_fate(&self, sample: SampleId) -> Fate {
        let stack = self.profile.stacks[sample].iter();
        let fates = stack.map(|&location| self.fates[location]);
        fates.max().unwrap_or_default()
    }

    pub fn profiled_locations(&self) -> Map<Position, Location> {
        let profiled = self.profiled.iter();
        profiled
            .map(|(&position, &id)| (position, self.profile.locations[id]))
            .collect()
    }
}

fn find_aliases(code: &Code) -> Aliases {
    let mut aliases = Aliases::default();
    let mut imports = Set::default();
    for disassembly in &code.functions {
        let names = disassembly.function.names.iter();
        let guids: Vec<_> = names.flat_map(|name| names::spellings(name)).collect();
        aliases.unite(&guids);
        for (site, _) in &disassembly.sites {
            if let Destination::Import(name) = site.destination
                && imports.insert(name)
            {
                aliases.unite(&names::spellings(name));
            }
        }
    }
    for (guid, name) in &code.names {
        if !code.unmangled.contains_key(guid) {
            aliases.unite(&names::spellings(name.as_bytes()));
        }
    }
    aliases
}

/// LLVM describes a cold part as a function of its own, which starts at line 0.
fn first_lines_of_cold_parts(code: &Code, aliases: &Aliases) -> Map<Guid, u32> {
    let mut parts_of = Map::<Guid, Vec<Guid>>::default();
    for (&guid, name) in &code.names {
        if names::is_cold_part(name.as_bytes()) {
            let whole = aliases.canonical(guid);
            parts_of.entry(whole).or_default().push(guid);
        }
    }
    let mut first_lines = Map::default();
    let sites = code.functions.iter().flat_map(|function| &function.sites);
    for frame in sites.flat_map(|(_, frames)| frames) {
        if parts_of.is_empty() {
            break;
        }
        if frame.first_line != 0
            && let Some(parts) = parts_of.remove(&aliases.canonical(frame.function))
        {
            first_lines.extend(parts.into_iter().map(|part| (part, frame.first_line)));
        }
    }
    first_lines
}
