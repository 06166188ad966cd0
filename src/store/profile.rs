//! A profile as a job's results keep it.
//!
//! A version number, then one table after another, each led by its length. Numbers are LEB128, and GUIDs are eight
//! little-endian bytes. A list of frames gives how many it shares with the list before, then the rest.
//! Version 2 is only for a recording, and adds its figures at the end. Version 3 is only for raw profiles, and adds
//! the length of the run and the bounds on what each context held.

use super::numbers::Numbered;
use super::recording;
use crate::arena::{Arena, Id, Lists};
use crate::error::{Code, InputError};
use crate::profile::{
    ByteTime, Callee, Counters, Ending, Holding, Location, LocationId, Obstacle, Profile, Sample,
    SiteRole, Symbol,
};
use crate::profile::{check_frame_count, shared_start};

const FIRST_VERSION: u64 = 1;
const RECORDING_VERSION: u64 = 2;
const HOLDING_VERSION: u64 = 3;
const VERSION: u64 = HOLDING_VERSION;

const INDIRECT_CALLEE: u64 = 0;
const DIRECT_CALLEE: u64 = 1;
const LISTED_TARGET: u64 = 2;

pub fn encode(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut out = Writer(&mut bytes);
    out.number(match (&profile.recording, &profile.holding) {
        (Some(_), _) => RECORDING_VERSION,
        (None, Some(_)) => HOLDING_VERSION,
        (None, None) => FIRST_VERSION,
    });
    out.table(profile.locations.rows(), |out, location| {
        out.guid(location.function);
        out.number(location.line_offset.into());
        out.number(u64::from(location.column) << 1 | u64::from(location.inlined));
    });
    out.table(
        profile.samples.rows(),
        |out, Sample { counters, obstacle }| {
            let Counters {
                allocations,
                bytes,
                lifetime_ms,
                access_density,
            } = *counters;
            for sum in [allocations, bytes, lifetime_ms, access_density] {
                out.number(sum);
            }
            out.number(obstacle.map_or(0, Obstacle::number).into());
        },
    );
    out.stacks(&profile.stacks);
    out.table(profile.endings.rows(), |out, ending| {
        out.number(ending.number().into())
    });
    out.table(profile.site_roles.rows(), |out, role| {
        out.number(role.number().into())
    });
    out.stacks(&profile.sites);
    for (_, callees) in profile.callees.iter() {
        out.table(callees, |out, &callee| match callee {
            Callee::Indirect => out.number(INDIRECT_CALLEE),
            Callee::Direct(function) => {
                out.number(DIRECT_CALLEE);
                out.guid(function);
            }
            Callee::Target(function) => {
                out.number(LISTED_TARGET);
                out.guid(function);
            }
        });
    }
    out.table(&profile.tail_calls, |out, &(caller, callee)| {
        out.guid(caller);
        out.guid(callee);
    });
    let mut symbols: Vec<_> = profile.symbols.iter().collect();
    symbols.sort_by_key(|&(&function, _)| function);
    out.table(&symbols, |out, &(&function, symbol)| {
        out.guid(function);
        out.text(&symbol.name);
        out.text(&symbol.file);
        out.number(symbol.first_line.into());
    });
    if let Some(recording) = &profile.recording {
        out.text(&recording::encode(recording));
    } else if let Some(holding) = &profile.holding {
        out.number(holding.run_ms);
        for byte_time in holding.byte_times.rows() {
            out.number(byte_time.least);
            out.number(byte_time.most);
        }
    }
    bytes
}

/// Reads exactly what one call of [`encode`] wrote.
pub fn decode(bytes: &[u8]) -> Result<Profile, InputError> {
    let mut reader = Reader(bytes);
    let version = reader.number().unwrap_or(FIRST_VERSION);
    if version > VERSION {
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
        .profile(version)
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

    fn table<T>(&mut self, rows: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.number(rows.len() as u64);
        for row in rows.iter() {
            write(self, row);
        }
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
    fn profile(&mut self, version: u64) -> Option<Profile> {
        let locations = self.table(|reader| {
            let function = reader.guid()?;
            let line_offset = reader.small()?;
            let column = reader.number()?;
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
                obstacle: match reader.small()? {
                    0 => None,
                    number => Some(Obstacle::from_number(number)?),
                },
            })
        })?;
        let stacks = self.stacks(samples.len(), locations.len())?;
        let endings = self
            .table(Self::value::<Ending>)
            .filter(|rows| rows.len() <= samples.len())?;
        let site_roles = self.table(Self::value::<SiteRole>)?;
        let sites = self.stacks(site_roles.len(), locations.len())?;
        let mut callees = Lists::default();
        for _ in &site_roles {
            callees.push(self.table(|reader| match reader.number()? {
                INDIRECT_CALLEE => Some(Callee::Indirect),
                DIRECT_CALLEE => reader.guid().map(Callee::Direct),
                LISTED_TARGET => reader.guid().map(Callee::Target),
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
        let recording = match version {
            RECORDING_VERSION => Some(recording::decode(&self.text()?, samples.len())?),
            _ => None,
        };
        let holding = match version {
            HOLDING_VERSION => Some(self.holding(samples.len())?),
            _ => None,
        };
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
            recording,
            holding,
        })
    }

    fn holding(&mut self, samples: usize) -> Option<Holding> {
        let run_ms = self.number()?;
        let mut byte_times = Arena::default();
        for _ in 0..samples {
            let (least, most) = (self.number()?, self.number()?);
            byte_times.push(ByteTime { least, most });
        }
        Some(Holding { run_ms, byte_times })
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

    fn value<T: Numbered>(&mut self) -> Option<T> {
        T::from_number(self.small()?)
    }

    fn table<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.small()?).map(|_| read(self)).collect()
    }

    fn stacks<I: Id>(&mut self, count: usize, locations: usize) -> Option<Lists<I, LocationId>> {
        let mut stacks = Lists::default();
        let mut stack = Vec::new();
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
