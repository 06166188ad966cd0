//! Reads MemProf versions 2, 3 and 4.

use super::{FRAME_SIZE, HAS_MEMPROF};
use crate::error::{Code, InputError};
use crate::formats::block::Layout;
use crate::formats::cursor::{Cursor, Damage};
use crate::formats::shared_stacks;
use crate::hash::{Guid, Map};
use crate::profile::{Location, LocationId, ProfileBuilder, StackId, check_frame_count};

const DAMAGE: Damage = Damage {
    code: Code::InvalidProfile,
    remedy: "send the whole file, or make it again with llvm-profdata merge",
};

pub fn read(bytes: &[u8], builder: &mut ProfileBuilder) -> Result<(), InputError> {
    let mut section = memprof_section(bytes)?;
    let version = version(&mut section)?;
    let mut offsets = [0; 5];
    for offset in &mut offsets[..[5, 3, 4][version as usize - 2]] {
        *offset = section.u64()?;
    }
    if version == 4 {
        let summary_words = section.u32()?;
        section.take(8 * u64::from(summary_words))?;
    }
    let (schema, tags) = (section, section.words("schema fields")?);
    let layout = Layout::of(tags.iter().map(|&tag| u64::from_le_bytes(tag)));
    let layout =
        layout.ok_or_else(|| schema.error("the schema has a field that LLVM 22 does not know"))?;

    let (stacks, payload, index) = if version == 2 {
        (
            Stacks::keyed(section, offsets)?,
            section.position(),
            offsets[0],
        )
    } else {
        (
            Stacks::arrays(section, offsets[0], offsets[1])?,
            offsets[1],
            offsets[2],
        )
    };
    let locations = vec![None; stacks.frames.len()];
    let mut reader = Records {
        version,
        layout,
        stacks,
        locations,
        builder,
        used: Vec::new(),
        known: Map::default(),
        latest: 0,
        frames: Vec::new(),
        walked: 0,
    };
    for_each_item(
        section.part_at(payload, "the record table")?,
        index,
        true,
        |function, record| reader.record(function, record),
    )?;
    builder.end_file();
    Ok(())
}

fn memprof_section(bytes: &[u8]) -> Result<Cursor<'_>, InputError> {
    let file = Cursor::new(bytes, "the header", &DAMAGE);
    let word = |offset| file.part_at(offset, "a header field")?.u64();
    let container = word(8)?;
    if container & HAS_MEMPROF == 0 {
        let remedy = "send a profile of a program built with -fmemory-profile";
        return Err(InputError::new(
            Code::NotAHeapProfile,
            "this indexed profile has no MemProf data",
            remedy,
        )
        .at_byte(8));
    }
    // The vtable names end the file, so they show whether all of it is here.
    if container as u32 >= 12 {
        let mut names = file.part_at(word(64)?, "the last section")?;
        names.count("bytes", 1)?;
    }
    file.part_at(word(40)?, "the MemProf section")
}

fn version(section: &mut Cursor) -> Result<u64, InputError> {
    let (position, word) = (section.position(), section.u64()?);
    if (2..=4).contains(&word) {
        return Ok(word);
    }
    // Version 0 starts with an offset in place of a version.
    let cause = format!(
        "the profile has MemProf version {}, and coldcall reads 2 to 4",
        if word > position { 0 } else { word }
    );
    let remedy = "run llvm-profdata merge with --memprof-version=3, or send the raw profile with its executable";
    Err(InputError::new(Code::UnsupportedVersion, cause, remedy).at_byte(position))
}

/// Walks an on-disk hash table in file order, which needs only the count from its index.
fn for_each_item<'a>(
    mut payload: Cursor<'a>,
    index: u64,
    has_key_length: bool,
    mut visit: impl FnMut(u64, Cursor<'a>) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let mut index = payload.part_at(index, "a table's index")?;
    index.count("buckets", 8)?;
    let mut left = index.u64()?;
    while left > 0 {
        let (bucket, items) = (payload, u16::from_le_bytes(payload.array()?));
        let fewer = left.checked_sub(items.into()).filter(|_| items > 0);
        left = fewer
            .ok_or_else(|| bucket.error("a table's buckets disagree with its count of entries"))?;
        for _ in 0..items {
            payload.take(if has_key_length { 16 } else { 8 })?;
            let (length, key) = (payload.u64()?, payload.u64()?);
            visit(key, payload.part(length, "a table entry")?)?;
        }
    }
    Ok(())
}

fn frame(cursor: &mut Cursor) -> Result<Location, InputError> {
    let function = cursor.u64()?;
    let line_offset = cursor.u32()?;
    let column = cursor.u32()?;
    Ok(Location {
        function,
        line_offset,
        column,
        inlined: cursor.array()? != [0],
    })
}

struct Stacks<'a> {
    frames: Vec<Location>,
    form: Form<'a>,
}

enum Form<'a> {
    /// Version 2: where each frame key's frame is, and each stack key's frame keys.
    Keyed(Map<u64, usize>, Map<u64, &'a [[u8; 8]]>),
    /// Lengths, frame indexes and jumps to shared outer frames.
    Array(&'a [[u8; 4]]),
}

impl<'a> Stacks<'a> {
    fn keyed(file: Cursor<'a>, offsets: [u64; 5]) -> Result<Self, InputError> {
        let mut frames = Vec::new();
        let mut indexes = Map::default();
        let mut stacks = Map::default();
        for_each_item(
            file.part_at(offsets[1], "the frame table")?,
            offsets[2],
            true,
            |key, mut data| {
                indexes.insert(key, frames.len());
                frame(&mut data).map(|location| frames.push(location))
            },
        )?;
        for_each_item(
            file.part_at(offsets[3], "the stack table")?,
            offsets[4],
            false,
            |key, data| {
                stacks.insert(key, data.rest().as_chunks().0);
                Ok(())
            },
        )?;
        Ok(Self {
            frames,
            form: Form::Keyed(indexes, stacks),
        })
    }

    fn arrays(
        mut cursor: Cursor<'a>,
        stacks_start: u64,
        stacks_end: u64,
    ) -> Result<Self, InputError> {
        let mut up_to = |end: u64, part| match end.checked_sub(cursor.position()) {
            Some(length) => cursor.part(length, part),
            None => Err(cursor.error(format!("{part} ends before it starts"))),
        };
        let (mut array, words) = (
            up_to(stacks_start, "the frame array")?,
            up_to(stacks_end, "the stack array")?,
        );
        let frames = (0..array.rest().len() / FRAME_SIZE)
            .map(|_| frame(&mut array))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            frames,
            form: Form::Array(words.rest().as_chunks().0),
        })
    }

    /// Visits the indexes of a stack's frames, innermost first.
    fn walk(&self, stack: u64, mut visit: impl FnMut(usize) -> Option<()>) -> Option<()> {
        match &self.form {
            Form::Keyed(frames, stacks) => stacks
                .get(&stack)?
                .iter()
                .try_for_each(|&key| visit(*frames.get(&u64::from_le_bytes(key))?)),
            Form::Array(words) => {
                let word = |at: usize| words.get(at).map(|&word| i32::from_le_bytes(word));
                shared_stacks::walk(word, stack as usize, visit)
            }
        }
    }
}

struct Records<'a> {
    version: u64,
    layout: Layout,
    stacks: Stacks<'a>,
    /// The builder's ids for the frames that have been used.
    locations: Vec<Option<LocationId>>,
    builder: &'a mut ProfileBuilder,
    /// Stack keys in the order of their first use, where each is in that list, and which was used last.
    used: Vec<(u64, StackId)>,
    known: Map<u64, u32>,
    latest: usize,
    /// The stack that was expanded last.
    frames: Vec<LocationId>,
    walked: usize,
}

impl Records<'_> {
    fn record(&mut self, function: Guid, mut record: Cursor) -> Result<(), InputError> {
        for _ in 0..record.count("allocations", 4 + self.layout.size)? {
            let (entry, key) = (record, self.stack_key(&mut record)?);
            let stack = self.stack(key, &entry)?;
            self.builder.list(
                function,
                stack,
                self.layout.read(record.take(self.layout.size)?),
            );
        }
        for _ in 0..record.count("call sites", 4)? {
            let (entry, key) = (record, self.stack_key(&mut record)?);
            self.expand(key, &entry)?;
            let targets = if self.version == 4 {
                record.words("callees")?
            } else {
                &[]
            };
            let targets: Vec<_> = targets
                .iter()
                .map(|&target| u64::from_le_bytes(target))
                .collect();
            self.builder.list_site(function, &self.frames, &targets)?;
        }
        if record.rest().is_empty() {
            Ok(())
        } else {
            Err(record.error("a record is longer than its entries"))
        }
    }

    fn stack(&mut self, key: u64, entry: &Cursor) -> Result<StackId, InputError> {
        // The records of an inline chain list its contexts in one order, which saves most look-ups.
        self.latest = match self.used.get(self.latest + 1) {
            Some(&(next, _)) if next == key => self.latest + 1,
            _ => *self.known.entry(key).or_insert(self.used.len() as u32) as usize,
        };
        if self.latest == self.used.len() {
            self.expand(key, entry)?;
            self.used.push((key, self.builder.stack(&self.frames)?));
        }
        Ok(self.used[self.latest].1)
    }

    #[inline]
    fn stack_key(&self, record: &mut Cursor) -> Result<u64, InputError> {
        if self.version == 2 {
            record.u64()
        } else {
            record.u32().map(u64::from)
        }
    }

    fn expand(&mut self, key: u64, entry: &Cursor) -> Result<(), InputError> {
        let Self {
            stacks,
            locations,
            builder,
            frames,
            ..
        } = self;
        frames.clear();
        let whole = stacks.walk(key, |frame| {
            frames.push(
                *locations
                    .get_mut(frame)?
                    .get_or_insert_with(|| builder.location(stacks.frames[frame])),
            );
            Some(())
        });
        if whole.is_none() || frames.is_empty() {
            return Err(entry.error(format!(
                "a record names stack {key:#x}, which is missing, empty or damaged"
            )));
        }
        self.walked += frames.len();
        check_frame_count(self.walked)
    }
}
