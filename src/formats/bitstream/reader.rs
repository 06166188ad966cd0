//! Reads a bitstream entry by entry, into one reused buffer.

use std::sync::Arc;

use super::scalar::{Array, Field, Numbers, Scalar};
use super::*;
use crate::error::{Code, InputError};

/// Literals and zero-width fields take no room, so a record's size alone does not bound the work of reading it.
const MOST_OPERANDS_PER_BIT: usize = 4;
/// Long tables are decoded this many numbers at a time.
const PIECE: usize = 1024;
/// They are copied into every block that is entered. LLVM defines about thirty.
const MOST_SHARED_ABBREVIATIONS: usize = 256;
/// In a block-info block: the abbreviations that follow are for the blocks with this id.
const SET_BLOCK_ID: u64 = 1;

pub enum Entry {
    /// A record with this code. The reader holds its operands until the next call.
    Record(u64),
    /// A nested block, which is skipped unless it is entered.
    Block(Block),
    /// The end of the current block, or of the file.
    End,
}

/// A block whose bounds lie within its parent's.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub id: u64,
    pub(super) width: u32,
    /// In bits.
    start: usize,
    end: usize,
}

impl Block {
    pub fn first_byte(self) -> u64 {
        self.start as u64 / 8
    }
}

#[derive(Clone)]
struct Abbreviation {
    code: Field,
    fields: Arc<[Field]>,
    rest: Rest,
}

#[derive(Clone, Copy)]
enum Rest {
    Nothing,
    Array(Scalar),
    Blob,
}

#[derive(Clone, Copy)]
struct Scope {
    width: u32,
    end: usize,
    /// Where the block's own abbreviations start.
    abbreviations: usize,
}

/// Abbreviations from a block-info block apply only after [`Self::read_block_info`].
pub struct Reader<'a> {
    bits: Bits<'a>,
    scope: Scope,
    outer: Vec<Scope>,
    abbreviations: Vec<Abbreviation>,
    /// From block-info blocks, each with the id of the blocks that it is for.
    shared: Vec<(u64, Abbreviation)>,
    /// Inside a block-info block, that id.
    sharing_with: Option<u64>,
    operands: Numbers,
    /// What follows the operands in the latest record that was passed over.
    unread: Array<'a>,
    blob: &'a [u8],
    entry_start: usize,
    operands_left: usize,
    error_code: Code,
    remedy: &'static str,
}

impl<'a> Reader<'a> {
    /// Starts after the magic. Faults are reported with this code and remedy.
    pub fn new(bytes: &'a [u8], error_code: Code, remedy: &'static str) -> Self {
        Self {
            bits: Bits {
                bytes,
                position: 32,
            },
            scope: Scope {
                width: TOP_WIDTH,
                end: bytes.len() * 8,
                abbreviations: 0,
            },
            outer: Vec::new(),
            abbreviations: Vec::new(),
            shared: Vec::new(),
            sharing_with: None,
            operands: Numbers::default(),
            unread: Array {
                bits: Bits::new(&[]),
                element: Scalar::Char6,
                count: 0,
            },
            blob: &[],
            entry_start: 0,
            operands_left: bytes.len() * 8 * MOST_OPERANDS_PER_BIT,
            error_code,
            remedy,
        }
    }

    #[inline]
    pub fn operands(&self) -> &[u64] {
        self.operands.as_slice()
    }

    /// Decodes at least `count` operands of a record that [`Self::next_wanting`] has passed over, or all that it has.
    #[inline]
    pub fn first_operands(&mut self, count: usize) -> &[u64] {
        let missing = count
            .saturating_sub(self.operands.len())
            .min(self.unread.count);
        self.unread.read(self.operands.add(missing));
        self.operands()
    }

    /// Hands over all the operands of such a record, in pieces that part no pair.
    pub fn stream_operands(&mut self, mut take: impl FnMut(&[u64])) {
        while self.operand_count() > 0 {
            take(self.first_operands(self.operands.len().max(1).next_multiple_of(PIECE)));
            self.operands.clear();
        }
    }

    /// Decoded or not.
    pub fn operand_count(&self) -> usize {
        self.operands.len() + self.unread.count
    }

    /// The blob of the latest record that had one.
    pub fn blob(&self) -> &'a [u8] {
        self.blob
    }

    pub fn body(&self, block: Block) -> &'a [u8] {
        &self.bits.bytes[block.start / 8..block.end / 8]
    }

    /// An error at the latest entry.
    #[cold]
    pub fn fault(&self, cause: impl Into<String>) -> InputError {
        InputError::new(self.error_code, cause, self.remedy).at_byte(self.entry_start as u64 / 8)
    }

    /// Moves into a block. After its `End`, reading goes on behind it.
    pub fn enter(&mut self, block: Block) {
        self.outer.push(self.scope);
        self.scope = Scope {
            width: block.width,
            end: block.end,
            abbreviations: self.abbreviations.len(),
        };
        self.bits.position = block.start;
        let shared = self.shared.iter().filter(|(id, _)| *id == block.id);
        self.abbreviations
            .extend(shared.map(|(_, abbreviation)| abbreviation.clone()));
    }

    /// Learns the abbreviations that a block-info block defines for other blocks.
    pub fn read_block_info(&mut self, block: Block) -> Result<(), InputError> {
        self.enter(block);
        loop {
            match self.next()? {
                Entry::Record(SET_BLOCK_ID) => self.sharing_with = self.operands().first().copied(),
                Entry::End => break,
                Entry::Record(_) | Entry::Block(_) => {}
            }
        }
        self.sharing_with = None;
        if self.shared.len() > MOST_SHARED_ABBREVIATIONS {
            return Err(self.fault(format!(
                "blocks share more than {MOST_SHARED_ABBREVIATIONS} abbreviations"
            )));
        }
        Ok(())
    }

    /// Skips what is left of the current block.
    pub fn leave(&mut self) {
        self.bits.position = self.scope.end;
        self.abbreviations.truncate(self.scope.abbreviations);
        self.scope = self.outer.pop().unwrap_or(self.scope);
    }

    pub fn next(&mut self) -> Result<Entry, InputError> {
        self.next_wanting(|_| true)
    }

    /// Passes over the arrays of the records whose code is not wanted, which is much quicker than reading them.
    #[inline(always)]
    pub fn next_wanting(
        &mut self,
        wants: impl Fn(u64) -> bool + Copy,
    ) -> Result<Entry, InputError> {
        loop {
            self.entry_start = self.bits.position;
            if self.outer.is_empty() && self.only_padding_is_left() {
                return Ok(Entry::End);
            }
            let code = match self.bits.fixed(self.scope.width) {
                ENTER_BLOCK => return self.block().map(Entry::Block),
                _ if self.outer.is_empty() => {
                    return Err(self.fault("something other than a block is at the top level"));
                }
                END_BLOCK => return self.end_block(),
                DEFINE_ABBREVIATION => {
                    self.define_abbreviation()?;
                    continue;
                }
                PLAIN_RECORD => self.plain_record(wants)?,
                id => self.abbreviated_record(id, wants)?,
            };
            self.check_bounds()?;
            return Ok(Entry::Record(code));
        }
    }

    /// Hands over the records that come next for as long as they have this code, a head and a few numbers, and `take`
    /// accepts them. It is several times quicker than [`Self::next`], to which it leaves all others and every fault.
    #[inline(never)]
    pub fn take_short_records(&mut self, code: u64, mut take: impl FnMut(u64, &[u64]) -> bool) {
        const MOST_NUMBERS: usize = 16;
        let mut bits = self.bits;
        let Scope {
            width,
            end,
            abbreviations,
        } = self.scope;
        let id = { bits }.fixed(width);
        let next = id
            .checked_sub(FIRST_ABBREVIATION)
            .and_then(|number| self.abbreviations.get(abbreviations + number as usize));
        let Some(Abbreviation {
            code: code_field,
            fields,
            rest: Rest::Array(Scalar::Vbr(8)),
        }) = next
        else {
            return;
        };
        let (
            true,
            &[
                Field {
                    scalar: Scalar::Vbr(head_width),
                    ..
                },
            ],
        ) = (code_field.scalar == Scalar::Literal(code), &fields[..])
        else {
            return;
        };
        let mut numbers = [0; MOST_NUMBERS];
        while bits.fixed(width) == id {
            let head = bits.vbr_by_chunks(head_width);
            let Some(numbers) = numbers.get_mut(..bits.vbr(6) as usize) else {
                return;
            };
            for number in numbers.iter_mut() {
                *number = bits.vbr(8);
            }
            if bits.position > end || !take(head, numbers) {
                return;
            }
            self.bits.position = bits.position;
        }
    }

    /// Whether the next entry can be read without any abbreviation, and is not the block's end.
    pub fn is_at_block_or_plain_record(&self) -> bool {
        matches!(
            { self.bits }.fixed(self.scope.width),
            ENTER_BLOCK | PLAIN_RECORD
        )
    }

    /// Archivers pad their members with zeros or line feeds.
    fn only_padding_is_left(&self) -> bool {
        self.bits
            .bytes
            .iter()
            .skip(self.bits.position / 8)
            .all(|&byte| byte == 0 || byte == b'\n')
    }

    #[inline(always)]
    fn check_bounds(&self) -> Result<(), InputError> {
        if self.bits.position > self.scope.end {
            Err(self.fault("an entry runs past the end of its block"))
        } else {
            Ok(())
        }
    }

    fn bits_left(&self) -> u64 {
        self.scope.end.saturating_sub(self.bits.position) as u64
    }

    fn block(&mut self) -> Result<Block, InputError> {
        let (id, width) = (self.bits.vbr(8), self.bits.vbr(4));
        self.bits.align();
        let length = self.bits.fixed(32) * 32;
        if self.bits.position > self.scope.end {
            return Err(self.fault("the header of a block is cut short"));
        }
        if length > self.bits_left() {
            let (wanted, left) = (length / 8, self.bits_left() / 8);
            return Err(self.fault(format!(
                "block {id} is cut short: it has {left} of its {wanted} bytes"
            )));
        }
        if !(2..=32).contains(&width) {
            return Err(self.fault(format!("block {id} has entry ids of {width} bits")));
        }
        let start = self.bits.position;
        self.bits.position += length as usize;
        Ok(Block {
            id,
            width: width as u32,
            start,
            end: self.bits.position,
        })
    }

    fn end_block(&mut self) -> Result<Entry, InputError> {
        self.bits.align();
        if self.bits.position != self.scope.end {
            return Err(self.fault("a block does not end where its header says"));
        }
        self.leave();
        Ok(Entry::End)
    }

    fn define_abbreviation(&mut self) -> Result<(), InputError> {
        let mut fields_left = self.bits.vbr(5);
        let mut fields = Vec::new();
        let mut rest = Rest::Nothing;
        while fields_left > 0 {
            fields_left -= 1;
            match self.field()? {
                Ok(scalar) => fields.push(Field::new(scalar)),
                Err(5) if fields_left == 0 => rest = Rest::Blob,
                Err(3) if fields_left == 1 => {
                    let element = self
                        .field()?
                        .map_err(|_| self.fault("an abbreviation nests arrays"))?;
                    rest = Rest::Array(element);
                    fields_left = 0;
                }
                Err(kind) => {
                    return Err(self.fault(format!(
                        "an abbreviation has a misplaced field of kind {kind}"
                    )));
                }
            }
        }
        if fields.is_empty() {
            return Err(self.fault("an abbreviation has no record code"));
        }
        let abbreviation = Abbreviation {
            code: fields.remove(0),
            fields: fields.into(),
            rest,
        };
        match self.sharing_with {
            Some(block) => self.shared.push((block, abbreviation)),
            None => self.abbreviations.push(abbreviation),
        }
        Ok(())
    }

    /// One field of an abbreviation: a scalar, or else the number of its kind.
    fn field(&mut self) -> Result<Result<Scalar, u64>, InputError> {
        let field = match self.bits.fixed(1) {
            1 => Ok(Scalar::Literal(self.bits.vbr(8))),
            _ => match self.bits.fixed(3) {
                kind @ (1 | 2) => Ok(match (kind, self.bits.vbr(5)) {
                    (_, 0) => Scalar::Literal(0),
                    (1, width @ 1..=32) => Scalar::Fixed(width as u32),
                    (2, width @ 2..=32) => Scalar::Vbr(width as u32),
                    (_, width) => {
                        return Err(
                            self.fault(format!("an abbreviation has a field of {width} bits"))
                        );
                    }
                }),
                4 => Ok(Scalar::Char6),
                kind => Err(kind),
            },
        };
        self.check_bounds().map(|()| field)
    }

    #[inline(always)]
    fn plain_record(&mut self, wants: impl Fn(u64) -> bool) -> Result<u64, InputError> {
        let code = self.bits.vbr(6);
        self.operands.clear();
        self.array(Scalar::Vbr(6), wants(code)).map(|()| code)
    }

    #[inline(always)]
    fn abbreviated_record(
        &mut self,
        id: u64,
        wants: impl Fn(u64) -> bool,
    ) -> Result<u64, InputError> {
        let Some(abbreviation) = self
            .abbreviations
            .get(self.scope.abbreviations + (id - FIRST_ABBREVIATION) as usize)
        else {
            return Err(self.fault(format!("abbreviation {id} is not defined")));
        };
        let mut bits = self.bits;
        let code = abbreviation.code.read(&mut bits);
        self.operands.clear();
        for (operand, field) in self
            .operands
            .add(abbreviation.fields.len())
            .iter_mut()
            .zip(&*abbreviation.fields)
        {
            *operand = field.read(&mut bits);
        }
        self.bits.position = bits.position;
        self.unread.count = 0;
        match abbreviation.rest {
            Rest::Nothing => self.spend(0)?,
            Rest::Array(element) => self.array(element, wants(code))?,
            Rest::Blob => self.read_blob()?,
        }
        Ok(code)
    }

    /// Accounts for the operands that were read, and for `more` that are about to be.
    #[inline(always)]
    fn spend(&mut self, more: usize) -> Result<(), InputError> {
        let Some(left) = self.operands_left.checked_sub(self.operands.len() + more) else {
            return Err(self.fault("the records hold far more numbers than the file has bits"));
        };
        self.operands_left = left;
        Ok(())
    }

    #[inline(always)]
    fn array(&mut self, element: Scalar, is_wanted: bool) -> Result<(), InputError> {
        let count = self.bits.vbr(6);
        if count.saturating_mul(element.least_width().into()) > self.bits_left() {
            return Err(self.fault(format!(
                "a record lists {count} numbers, more than the rest of its block holds"
            )));
        }
        self.spend(count as usize)?;
        let mut array = Array {
            bits: self.bits,
            element,
            count: count as usize,
        };
        if is_wanted {
            array.read(self.operands.add(array.count));
            self.bits.position = array.bits.position;
            self.unread.count = 0;
        } else {
            self.unread = array;
            self.bits = array.skip();
        }
        Ok(())
    }

    fn read_blob(&mut self) -> Result<(), InputError> {
        self.spend(0)?;
        let length = self.bits.vbr(6);
        self.bits.align();
        self.check_bounds()?;
        if length > self.bits_left() / 8 {
            return Err(self.fault(format!(
                "a blob of {length} bytes is longer than the rest of its block"
            )));
        }
        self.blob = &self.bits.bytes[self.bits.position / 8..][..length as usize];
        self.bits.position += length as usize * 8;
        self.bits.align();
        Ok(())
    }
}
