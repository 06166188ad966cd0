use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::error::{Code, InputError};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Copies of a file with one to three bits flipped, the same ones on every run.
pub fn bit_flips(bytes: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(|seed| {
        let mut copy = bytes.to_vec();
        for flip in 0..=seed % 3 {
            let bit = crate::hash::guid(format!("{seed} {flip}")) as usize % (bytes.len() * 8);
            copy[bit / 8] ^= 1 << (bit % 8);
        }
        copy
    })
}

const WIDTH: u32 = 4;

impl Writer {
    /// Starts an abbreviation for this code with this many more fields, in a block whose ids have four bits.
    fn abbreviate(&mut self, code: u64, fields: u64) {
        self.fixed(DEFINE_ABBREVIATION, WIDTH);
        self.vbr(fields + 1, 5);
        self.fixed(1, 1);
        self.vbr(code, 8);
    }

    fn field(&mut self, kind: u64, width: Option<u64>) {
        self.fixed(kind << 1, 4);
        if let Some(width) = width {
            self.vbr(width, 5);
        }
    }

    /// Writes a whole block that holds one blob.
    pub fn blob_block(&mut self, id: u64, blob: &[u8]) {
        self.enter(id, WIDTH);
        self.abbreviate(1, 1);
        self.field(5, None);
        self.fixed(FIRST_ABBREVIATION, WIDTH);
        self.vbr(blob.len() as u64, 6);
        self.align();
        for &byte in blob.iter() {
            self.fixed(byte.into(), 8);
        }
        self.align();
        self.leave();
    }
}

fn in_a_block(write: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut writer = Writer::new(*b"TEST");
    writer.enter(8, WIDTH);
    write(&mut writer);
    writer.leave();
    writer.finish()
}

/// The records of the first block, which must be the same whether they are read or passed over and streamed.
fn records(bytes: &[u8]) -> Result<Vec<(u64, Vec<u64>)>, InputError> {
    let read = read_records(bytes, true)?;
    assert_eq!(read_records(bytes, false).unwrap(), read);
    Ok(read)
}

fn read_records(bytes: &[u8], wanted: bool) -> Result<Vec<(u64, Vec<u64>)>, InputError> {
    let mut reader = Reader::new(bytes, Code::BadBitcode, "mend it");
    let mut records = Vec::new();
    let Entry::Block(block) = reader.next()? else {
        return Err(reader.fault("no block"));
    };
    reader.enter(block);
    loop {
        match reader.next_wanting(|_| wanted)? {
            Entry::Record(code) if wanted => records.push((code, reader.operands().to_vec())),
            Entry::Record(code) => {
                let mut operands = Vec::new();
                reader.stream_operands(|piece| operands.extend_from_slice(piece));
                records.push((code, operands));
            }
            Entry::Block(_) => {}
            Entry::End => return Ok(records),
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn records_survive_a_round_trip(
        written in prop::collection::vec(
            (0..100u64, prop::collection::vec((any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift), 0..12)),
            0..12,
        )
    ) {
        let bytes = in_a_block(|writer| {
            for (code, operands) in &written {
                writer.record(*code, operands);
                writer.blob_block(9, b"skipped");
            }
        });
        prop_assert_eq!(records(&bytes).unwrap(), written);
    }

    #[test]
    fn arrays_of_any_width_are_read(
        width in 2..=32u32,
        numbers in prop::collection::vec((any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift), 0..40),
    ) {
        let bytes = in_a_block(|writer| {
            writer.abbreviate(7, 2);
            writer.field(3, None);
            writer.field(2, Some(width.into()));
            writer.fixed(FIRST_ABBREVIATION, WIDTH);
            writer.vbr(numbers.len() as u64, 6);
            for &number in numbers.iter() { writer.vbr(number, width); }
            writer.record(8, &[9]);
        });
        prop_assert_eq!(records(&bytes).unwrap(), [(7, numbers), (8, vec![9])]);
    }
}

#[test]
fn short_records_are_taken_in_runs_and_all_others_are_left_to_be_read() {
    const REFUSED: u64 = 13;
    let written: Vec<Vec<u64>> = vec![
        vec![1, 2, 300],
        vec![1 << 40],
        (0..18).collect(),
        vec![4, u64::MAX],
        vec![REFUSED, 5],
        (0..17).collect(),
    ];
    let bytes = in_a_block(|writer| {
        writer.abbreviate(7, 3);
        for (kind, width) in [(2, Some(16)), (3, None), (2, Some(8))] {
            writer.field(kind, width);
        }
        for record in &written {
            writer.fixed(FIRST_ABBREVIATION, WIDTH);
            writer.vbr(record[0], 16);
            writer.vbr(record.len() as u64 - 1, 6);
            for &number in record[1..].iter() {
                writer.vbr(number, 8);
            }
        }
    });
    let read = |code| {
        let mut reader = Reader::new(&bytes, Code::BadBitcode, "mend it");
        let mut records = Vec::new();
        let Ok(Entry::Block(block)) = reader.next() else {
            panic!("no block")
        };
        reader.enter(block);
        while let Entry::Record(_) = reader.next().unwrap() {
            records.push((reader.operands().to_vec(), false));
            reader.take_short_records(code, |head, numbers| {
                records.extend((head != REFUSED).then(|| ([&[head], numbers].concat(), true)));
                head != REFUSED
            });
        }
        records.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    };
    assert_eq!(
        read(7),
        (written.clone(), vec![false, true, false, true, false, true])
    );
    assert_eq!(read(8), (written.clone(), vec![false; 6]));
}

#[test]
fn reads_every_kind_of_field_and_widths_of_zero() {
    let bytes = in_a_block(|writer| {
        writer.abbreviate(7, 6);
        for (kind, width) in [
            (1, Some(32)),
            (1, Some(0)),
            (2, Some(0)),
            (2, Some(32)),
            (3, None),
            (4, None),
        ] {
            writer.field(kind, width);
        }
        writer.fixed(FIRST_ABBREVIATION, WIDTH);
        writer.fixed(0xffff_fffe, 32);
        writer.vbr(u64::MAX, 32);
        writer.vbr(2, 6);
        for letter in [26, 63] {
            writer.fixed(letter, 6);
        }
    });
    assert_eq!(
        records(&bytes).unwrap(),
        [(
            7,
            vec![0xffff_fffe, 0, 0, u64::MAX, b'A'.into(), b'_'.into()]
        )]
    );
}

#[test]
fn refuses_what_the_bytes_cannot_hold() {
    type Write = fn(&mut Writer);
    let cases: [(Write, &str); 5] = [
        (
            |writer| {
                writer.fixed(PLAIN_RECORD, WIDTH);
                writer.vbr(1, 6);
                writer.vbr(1 << 60, 6);
            },
            "more than the rest of its block holds",
        ),
        (
            |writer| {
                writer.fixed(PLAIN_RECORD, WIDTH);
                for chunk in [1, 1].into_iter().chain([63; 20]) {
                    writer.fixed(chunk, 6);
                }
            },
            "runs past the end",
        ),
        (
            |writer| {
                writer.abbreviate(1, 1000);
                for _ in 0..1000 {
                    writer.field(1, Some(0));
                }
                for _ in 0..1000 {
                    writer.fixed(FIRST_ABBREVIATION, WIDTH);
                }
            },
            "far more numbers than the file has bits",
        ),
        (
            |writer| writer.fixed(FIRST_ABBREVIATION, WIDTH),
            "abbreviation 4 is not defined",
        ),
        (
            |writer| {
                writer.abbreviate(1, 1);
                writer.field(2, Some(1));
            },
            "a field of 1 bits",
        ),
    ];
    for (write, cause) in cases {
        let error = records(&in_a_block(write)).unwrap_err();
        assert!(
            error.cause.contains(cause) && error.position.is_some(),
            "{cause}: {error}"
        );
    }
}
