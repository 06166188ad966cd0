//! The dumps in a raw profile, as they lie in the file.

use super::MAGIC;
use super::sighting::Sighting;
use crate::error::{Code, InputError};
use crate::formats::block::{Layout, field};
use crate::formats::cursor::{Cursor, Damage};
use crate::formats::symbols::BuildId;
use crate::hash::Map;

const DAMAGE: Damage = Damage {
    code: Code::InvalidProfile,
    remedy: "let the profiled process exit, and then send the whole file",
};
const SEGMENT_SIZE: u64 = 64;
const CELL_COUNT: std::ops::Range<usize> = field("AccessHistogramSize")..field("AccessHistogram");

/// An executable mapping of the profiled process.
pub struct Segment {
    pub start: u64,
    pub end: u64,
    pub load_bias: u64,
    /// Empty if the module has none.
    pub build_id: BuildId,
}

pub struct Listed<'a> {
    place: u64,
    id: u64,
    /// Innermost first. Each address lies inside its call instruction.
    pub stack: &'a [[u8; 8]],
}

/// What a dump's blocks say.
pub struct Blocks {
    /// For each of its stacks. It is empty for one that has no block, or that repeats an earlier id.
    pub sightings: Vec<Sighting>,
    pub has_histograms: bool,
}

pub struct Dump<'a> {
    /// The program's own come first.
    pub segments: Vec<Segment>,
    version: u64,
    blocks: Cursor<'a>,
    stacks: Cursor<'a>,
}

/// Checks every dump's header and segments. Dumps of different runs may follow each other.
pub fn dumps(bytes: &[u8]) -> Result<Vec<Dump<'_>>, InputError> {
    let mut file = Cursor::new(bytes, "the header", &DAMAGE);
    let mut dumps = Vec::new();
    while !file.rest().is_empty() {
        let start = file.position();
        let mut header = file;
        if header.array()? != MAGIC {
            return Err(file.error("the bytes after a dump are not another dump"));
        }
        let version = header.u64()?;
        if !(3..=5).contains(&version) {
            let cause = format!("the raw profile has version {version}, and coldcall reads 3 to 5");
            let remedy = "profile with the runtime of LLVM 18 to 22, or send what that LLVM's llvm-profdata makes of it";
            return Err(InputError::new(Code::UnsupportedVersion, cause, remedy).at_byte(start + 8));
        }
        let dump = file.part(header.u64()?.max(48), "the dump")?;
        let mut section = |part| dump.part_at(start.saturating_add(header.u64()?), part);
        let segments = segments(section("the segment table")?)?;
        dumps.push(Dump {
            segments,
            version,
            blocks: section("the block table")?,
            stacks: section("the stack table")?,
        });
    }
    Ok(dumps)
}

fn segments(mut table: Cursor) -> Result<Vec<Segment>, InputError> {
    let segment = |table: &mut Cursor| {
        let start = table.u64()?;
        let end = table.u64()?;
        let load_bias = table.u64()?;
        let entry = *table;
        let (length, id) = (table.u64()?, table.array::<32>()?);
        let id = id
            .get(..length as usize)
            .ok_or_else(|| entry.error(format!("a build id is {length} bytes long")))?;
        Ok(Segment {
            start,
            end,
            load_bias,
            build_id: BuildId::new(id),
        })
    };
    (0..table.count("segments", SEGMENT_SIZE)?)
        .map(|_| segment(&mut table))
        .collect()
}

impl<'a> Dump<'a> {
    /// In file order.
    pub fn stacks(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = Result<Listed<'a>, InputError>>, InputError> {
        let mut table = self.stacks;
        let count = table.count("stacks", 16)? as usize;
        Ok((0..count).map(move |_| {
            Ok(Listed {
                place: table.position(),
                id: table.u64()?,
                stack: table.words("addresses")?,
            })
        }))
    }

    /// No fewer than its stacks hold.
    pub fn most_addresses(&self) -> usize {
        self.stacks.rest().len() / 8
    }

    pub fn blocks(&self) -> Result<Blocks, InputError> {
        let stacks = self.stacks()?;
        let mut blocks = self.blocks;
        let mut sightings = vec![Sighting::default(); stacks.len()];
        let mut by_id = Map::with_capacity_and_hasher(stacks.len(), Default::default());
        for (index, listed) in stacks.enumerate() {
            let Listed { place, id, stack } = listed?;
            let (first, earlier) = *by_id.entry(id).or_insert((index, stack));
            if first != index && earlier != stack {
                return Err(self
                    .stacks
                    .error(format!("two different stacks have the id {id}"))
                    .at_byte(place));
            }
        }

        let (fields, cell_size) = [(25, 0), (27, 8), (27, 2)][self.version as usize - 3];
        let layout = Layout::of(1..=fields).expect("these tags are known");
        let mut has_histograms = false;
        for _ in 0..blocks.count("blocks", 8 + layout.size)? {
            let entry = blocks;
            let id = blocks.u64()?;
            let block = blocks.take(layout.size)?;
            let cells = block
                .get(CELL_COUNT)
                .and_then(|cells| cells.try_into().ok())
                .map_or(0, u32::from_le_bytes);
            blocks.take(u64::from(cells) * cell_size)?;
            has_histograms |= cells > 0;
            let (index, _) = by_id.get(&id).ok_or_else(|| {
                entry.error(format!("a block names stack {id}, which the dump lacks"))
            })?;
            sightings[*index] = sightings[*index].plus(Sighting::read(id, block, &layout));
        }
        Ok(Blocks {
            sightings,
            has_histograms,
        })
    }
}
