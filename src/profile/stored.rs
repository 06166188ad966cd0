//! A profile as a job's results keep it.
//!
//! A version number, then one table after another, each led by its length. Numbers are LEB128, and GUIDs are eight
//! little-endian bytes. A list of frames gives how many it shares with the list before, then the rest.

use super::{
    Callee, Counters, Ending, Location, LocationId, Obstacle, Profile, Sample, SiteRole, Symbol,
};
use super::{check_frame_count, shared_start};
use crate::arena::{Id, Lists};
use crate::error::{Code, InputError};

const VERSION: u64 = 1;

// A value is stored as its index here. Only append.
const OBSTACLES: [Option<Obstacle>; 4] = [
    None,
    Some(Obstacle::NotOperatorNew),
    Some(Obstacle::ModuleNotUploaded),
    Some(Obstacle::NoDebugInfo),
];
const ENDINGS: [Ending; 3] = [Ending::Whole, Ending::AtLimit, Ending::Broken];
const ROLES: [SiteRole; 3] = [SiteRole::Unlisted, SiteRole::Allocation, SiteRole::Call];

impl Profile {
    /// Appends the stored form.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut out = Writer(out);
        out.number(VERSION);
        out.table(self.locations.rows(), |out, location| {
            out.guid(location.function);
            out.number(location.line_offset.into());
            out.number(u64::from(location.column) << 1 | u64::from(location.inlined));
        });
        out.table(self.samples.rows(), |out, Sample { counters, obstacle }| {
            let Counters {
                allocations,
                bytes,
                lifetime_ms,
                access_density,
            } = *counters;
            [allocations, bytes, lifetime_ms, access_density]
                .into_iter()
                .for_each(|sum| out.number(sum));
            out.choice(&OBSTACLES, obstacle);
        });
        out.stacks(&self.stacks);
        out.table(self.endings.rows(), |out, ending| {
            out.choice(&ENDINGS, ending)
        });
        out.table(self.site_roles.rows(), |out, role| out.choice(&ROLES, role));
        out.stacks(&self.sites);
        for (_, callees) in self.callees.iter() {
            out.table(callees, |out, &callee| match callee {
                Callee::Indirect => out.number(0),
                Callee::Direct(function) | Callee::Target(function) => {
                    out.number(if callee == Callee::Direct(function) {
                        1
                    } else {
                        2
                    });
                    out.guid(function);
                }
            });
        }
        out.table(&self.tail_calls, |out, &(caller, callee)| {
            [caller, callee].into_iter().for_each(|id| out.guid(id))
        });
        let mut symbols: Vec<_> = self.symbols.iter().collect();
        symbols.sort_unstable_by_key(|&(&function, _)| function);
        out.table(&symbols, |out, &(&function, symbol)| {
            out.guid(function);
            out.text(&symbol.name);
            out.text(&symbol.file);
            out.number(symbol.first_line.into());
        });
    }

    /// Reads exactly what one call of [`Self::encode`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, InputError> {
        let mut reader = Reader(bytes);
        if let Some(version) = reader.number().filter(|&version| version > VERSION) {
            let cause = format!(
                "the stored profile has version {version}, and this coldcall reads up to {VERSION}"
            );
            return Err(InputError::new(
                Code::UnsupportedVersion,
                cause,
                "upgrade coldcall",
            ));
        }
        reader
            .profile()
            .filter(|profile| reader.0.is_empty() && profile.sizes_can_be_summed())
            .ok_or_else(|| {
                InputError::new(
                    Code::DamagedResults,
                    "the stored profile is damaged",
                    "run the job again",
                )
                .at_byte((bytes.len() - reader.0.len()) as u64)
            })
    }

    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        let symbols = self
            .symbols
            .values()
            .map(|symbol| size_of_val(symbol) + symbol.name.len() + symbol.file.len());
        size_of_val(self.locations.rows())
            + size_of_val(self.samples.rows())
            + size_of_val(self.stacks.items())
            + size_of_val(self.sites.items())
            + size_of_val(self.callees.items())
            + size_of_val(&self.tail_calls[..])
            + 5 * self.samples.len()
            + 9 * self.sites.len()
            + symbols.sum::<usize>()
    }
}

struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    fn guid(&mut self, guid: u64) {
        self.0.extend(guid.to_le_bytes());
    }

    fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.0.extend(text.as_bytes());
    }

    fn choice<T: PartialEq>(&mut self, choices: &[T], value: &T) {
        self.number(
            choices
                .iter()
                .position(|choice| choice == value)
                .expect("every value has a code") as u64,
        );
    }

    fn table<T>(&mut self, rows: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.number(rows.len() as u64);
        rows.iter().for_each(|row| write(self, row));
    }

    fn stacks<I: Id>(&mut self, stacks: &Lists<I, LocationId>) {
        let mut previous: &[LocationId] = &[];
        for (_, stack) in stacks.iter() {
            let shared = shared_start(previous, stack);
            self.number(shared as u64);
            self.table(&stack[shared..], |out, frame| out.number(frame.0.into()));
            previous = stack;
        }
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn profile(&mut self) -> Option<Profile> {
        let locations = self.table(|reader| {
            let (function, line_offset, column) =
                (reader.guid()?, reader.small()?, reader.number()?);
            Some(Location {
                function,
                line_offset,
                column: (column >> 1).try_into().ok()?,
                inlined: column & 1 == 1,
            })
        })?;
        let samples = self.table(|reader| {
            let (allocations, bytes) = (reader.number()?, reader.number()?);
            let counters = Counters {
                allocations,
                bytes,
                lifetime_ms: reader.number()?,
                access_density: reader.number()?,
            };
            Some(Sample {
                counters,
                obstacle: reader.choice(&OBSTACLES)?,
            })
        })?;
        let stacks = self.stacks(samples.len(), locations.len())?;
        let endings = self
            .table(|reader| reader.choice(&ENDINGS))
            .filter(|rows| rows.len() <= samples.len())?;
        let site_roles = self.table(|reader| reader.choice(&ROLES))?;
        let sites = self.stacks(site_roles.len(), locations.len())?;
        let mut callees = Lists::default();
        for _ in &site_roles {
            callees.push(self.table(|reader| match reader.number()? {
                0 => Some(Callee::Indirect),
                1 => reader.guid().map(Callee::Direct),
                2 => reader.guid().map(Callee::Target),
                _ => None,
            })?);
        }
        let tail_calls = self.table(|reader| Some((reader.guid()?, reader.guid()?)))?;
        let symbols = self.table(|reader| {
            Some((
                reader.guid()?,
                Symbol {
                    name: reader.text()?,
                    file: reader.text()?,
                    first_line: reader.small()?,
                },
            ))
        })?;
        Some(Profile {
            locations: locations.into(),
            samples: samples.into(),
            stacks,
            symbols: symbols.into_iter().collect(),
            endings: endings.into(),
            sites,
            site_roles: site_roles.into(),
            callees,
            tail_calls,
        })
    }

    #[inline]
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn small(&mut self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    fn guid(&mut self) -> Option<u64> {
        self.0
            .split_off(..8)?
            .try_into()
            .ok()
            .map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Option<String> {
        let length = self.small()? as usize;
        str::from_utf8(self.0.split_off(..length)?)
            .ok()
            .map(String::from)
    }

    fn choice<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.small()? as usize).copied()
    }

    fn table<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.small()?).map(|_| read(self)).collect()
    }

    fn stacks<I: Id>(&mut self, count: usize, locations: usize) -> Option<Lists<I, LocationId>> {
        let (mut stacks, mut stack) = (Lists::default(), Vec::new());
        for _ in 0..count {
            stack.truncate(
                self.small()
                    .map(|shared| shared as usize)
                    .filter(|&shared| shared <= stack.len())?,
            );
            for _ in 0..self.small()? {
                stack.push(LocationId(
                    self.small().filter(|&frame| (frame as usize) < locations)?,
                ));
            }
            check_frame_count(stacks.items().len() + stack.len()).ok()?;
            stacks.push(stack.iter().copied());
        }
        Some(stacks)
    }
}
