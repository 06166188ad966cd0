//! Reads the layout that `llvm-profdata show` prints, one entry at a time.
//!
//! Nothing here refuses a file: what is not understood goes to the general parser, from the start of its entry.

use std::io::Read;

use super::{Field, spelt_number};
use crate::error::{Error, InputError};

use crate::hash::{Guid, Map};
use crate::profile::{Counters, Location, LocationId, ProfileBuilder};

/// Small enough to stay in the processor's cache.
const CHUNK_SIZE: usize = 256 << 10;
/// Far more than an entry of 100,000 frames takes.
const LARGEST_ENTRY: usize = 32 << 20;

/// What the general parser reads before the rest of the stream.
pub struct Handover {
    /// The keys that are open, and then the text that was read but not understood.
    pub text: Vec<u8>,
    /// Turns a line number in `text` into one in the file.
    pub line_shift: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Inside {
    Nothing,
    Records,
    Record,
    AllocSites,
    CallSites,
}

pub fn read(
    stream: &mut dyn Read,
    builder: &mut ProfileBuilder,
) -> Result<Option<Handover>, Error> {
    let mut reader = Reader {
        builder,
        inside: Inside::Nothing,
        function: 0,
        known: Map::default(),
        frames: Vec::new(),
    };
    let mut window = Vec::new();
    let mut lines_done = 0;
    let mut first = true;
    loop {
        let wanted = CHUNK_SIZE.max(window.len());
        window.reserve(wanted);
        let ended = stream.take(wanted as u64).read_to_end(&mut window)? < wanted;
        if ended {
            window.extend(b"\n...\n");
        }
        let text = window
            .strip_prefix("\u{feff}".as_bytes())
            .filter(|_| first)
            .unwrap_or(&window);
        let mut done = Lines {
            rest: text,
            count: lines_done,
        };
        loop {
            let mut lines = done;
            let Some(outcome) = reader.entry(&mut lines) else {
                break;
            };
            outcome.map_err(|error| error.at_line(done.count + 1))?;
            done = lines;
        }
        if ended && done.rest.is_empty() {
            return Ok(None);
        }
        if ended || done.rest.len() > LARGEST_ENTRY {
            let open = reader.open_keys();
            let line_shift = done.count as i64 - open.lines().count() as i64;
            return Ok(Some(Handover {
                text: [open.as_bytes(), done.rest].concat(),
                line_shift,
            }));
        }
        let used = window.len() - done.rest.len();
        lines_done = done.count;
        first = false;
        window.drain(..used);
    }
}

#[derive(Clone, Copy)]
struct Lines<'a> {
    rest: &'a [u8],
    count: u64,
}

impl<'a> Lines<'a> {
    #[inline]
    fn next_raw(&mut self) -> Option<&'a [u8]> {
        let (line, rest) = self.rest.split_at(memchr::memchr(b'\n', self.rest)?);
        self.rest = &rest[1..];
        self.count += 1;
        Some(line)
    }

    /// The next whole line that is neither blank nor a comment.
    fn next(&mut self) -> Option<&'a [u8]> {
        // A lone carriage return ends a line too, which only the general parser knows.
        let is_filler = |line: &[u8]| {
            line.trim_ascii_start()
                .first()
                .is_none_or(|&first| first == b'#' && !line.contains(&b'\r'))
        };
        std::iter::from_fn(|| self.next_raw())
            .map(<[u8]>::trim_ascii_end)
            .find(|line| !is_filler(line))
    }

    /// Takes the next line if it starts so. `None` if there is no next line yet.
    fn next_after(&mut self, start: &[u8]) -> Option<Option<&'a [u8]>> {
        let mut ahead = *self;
        Some(ahead.next()?.strip_prefix(start).inspect(|_| *self = ahead))
    }

    /// Checks that the next line does not belong to the current entry.
    fn end_entry(mut self) -> Option<()> {
        (!self.next()?.starts_with(b"       ")).then_some(())
    }
}

struct Reader<'a> {
    builder: &'a mut ProfileBuilder,
    inside: Inside,
    function: Guid,
    /// A few thousand distinct lines make up nearly all of a file.
    known: Map<Box<[u8]>, LocationId>,
    frames: Vec<LocationId>,
}

impl Reader<'_> {
    /// `None` if the entry is not all there, or not in LLVM's layout. Then nothing of it has been counted.
    fn entry(&mut self, lines: &mut Lines) -> Option<Result<(), InputError>> {
        let in_record = !matches!(self.inside, Inside::Nothing | Inside::Records);
        self.inside = match lines.next()? {
            b"      - Callstack:" if self.inside == Inside::AllocSites => {
                return self.allocation(lines);
            }
            b"      - Frames:" if self.inside == Inside::CallSites => return self.call_site(lines),
            b"    AllocSites:" if in_record => Inside::AllocSites,
            b"    CallSites:" if in_record => Inside::CallSites,
            b"HeapProfileRecords:" if self.inside == Inside::Nothing => Inside::Records,
            b"---" | b"..." => {
                self.builder.end_file();
                Inside::Nothing
            }
            line => {
                self.function = self.guid(
                    line.strip_prefix(b"  - GUID: ")
                        .filter(|_| self.inside != Inside::Nothing)?,
                )?;
                Inside::Record
            }
        };
        Some(Ok(()))
    }

    fn open_keys(&self) -> String {
        let record = format!("HeapProfileRecords:\n  - GUID: {:#x}\n", self.function);
        match self.inside {
            Inside::Nothing => String::new(),
            Inside::Records => "HeapProfileRecords:\n".into(),
            Inside::Record => record,
            Inside::AllocSites => record + "    AllocSites:\n",
            Inside::CallSites => record + "    CallSites:\n",
        }
    }

    fn allocation(&mut self, lines: &mut Lines) -> Option<Result<(), InputError>> {
        self.frames(lines)?;
        lines
            .next_after(b"        MemInfoBlock:")?
            .filter(|rest| rest.is_empty())?;
        let mut counters = Counters::default();
        let mut fields = 0u32;
        while let Some(line) = lines.next_after(b"          ")? {
            let (name, value) = line.split_at(memchr::memchr(b':', line)?);
            let field = Field::named(name).filter(|field| fields >> field.0 & 1 == 0)?;
            fields |= 1 << field.0;
            field.set(&mut counters, number(value.strip_prefix(b": ")?)?);
        }
        lines.end_entry().filter(|()| fields != 0)?;
        Some(
            self.builder
                .stack(&self.frames)
                .map(|stack| self.builder.list(self.function, stack, counters)),
        )
    }

    fn call_site(&mut self, lines: &mut Lines) -> Option<Result<(), InputError>> {
        self.frames(lines)?;
        let mut targets = Vec::new();
        if let Some(line) = lines.next_after(b"        CalleeGuids: ")? {
            let mut list = line.trim_ascii().strip_prefix(b"[")?.to_vec();
            // A long list goes on over several lines.
            while list.ends_with(b",") {
                list.extend(lines.next()?);
            }
            let words = list.strip_suffix(b"]")?.split(|&byte| byte == b',');
            targets = words.map(|word| self.guid(word)).collect::<Option<_>>()?;
        }
        lines.end_entry()?;
        Some(
            self.builder
                .list_site(self.function, &self.frames, &targets),
        )
    }

    fn frames(&mut self, lines: &mut Lines) -> Option<()> {
        self.frames.clear();
        loop {
            let mut ahead = *lines;
            let raw = ahead.next_raw()?;
            if let Some(&frame) = self.known.get(raw) {
                self.frames.push(frame);
                *lines = ahead;
                continue;
            }
            let Some(fields) = lines.next_after(b"          - {")? else {
                break;
            };
            let frame = self.frame(fields)?;
            self.frames.push(frame);
            if lines.count == ahead.count {
                self.known.insert(raw.into(), frame);
            }
        }
        (!self.frames.is_empty()).then_some(())
    }

    fn frame(&mut self, fields: &[u8]) -> Option<LocationId> {
        let mut fields = fields.strip_suffix(b"}")?.splitn(4, |&byte| byte == b',');
        let mut field = |key: &[u8]| fields.next()?.trim_ascii().strip_prefix(key);
        let function = self.guid(field(b"Function: ")?)?;
        let line_offset = number(field(b"LineOffset: ")?)?;
        let column = number(field(b"Column: ")?)?;
        let inlined = str::from_utf8(field(b"IsInlineFrame: ")?)
            .ok()?
            .parse()
            .ok()?;
        Some(self.builder.location(Location {
            function,
            line_offset,
            column,
            inlined,
        }))
    }

    fn guid(&mut self, word: &[u8]) -> Option<Guid> {
        let is_plain = |word: &&str| {
            word.bytes()
                .all(|letter| letter.is_ascii_alphanumeric() || b"_.$".contains(&letter))
        };
        let word = str::from_utf8(word.trim_ascii()).ok().filter(is_plain)?;
        spelt_number(word).map_or_else(|| Some(self.builder.named(word)), Result::ok)
    }
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits.trim_ascii()).ok()?.parse().ok()
}
