//! Opens compressed files and tar archives, within a job's limits, and hands over each file that they hold.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Deref;

use memmap2::Mmap;

use super::{InputFile, Limits};
use crate::error::{Code, Error, InputError};

/// A file's kind must show in so many bytes.
const HEAD_SIZE: u64 = 64 << 10;
/// Enough for a compressed file in a compressed archive in an archive.
const MOST_LAYERS: u32 = 5;
/// A larger file is unpacked to disk.
const MOST_IN_MEMORY: u64 = 256 << 20;
/// What a decompressor may use for its window: `xz -9` needs 65 MiB, and `zstd --long=30` all of it.
const WINDOW_BITS: u32 = 30;

/// A file that is neither compressed nor a tar archive.
pub struct Member<'a> {
    pub name: &'a str,
    pub in_archive: bool,
    /// A hard or symbolic link in an archive, which has no bytes.
    pub is_link: bool,
    pub head: Vec<u8>,
    rest: &'a mut dyn Read,
    /// Set where all of it lies on disk as it is.
    file: Option<&'a File>,
}

pub enum Bytes {
    Owned(Vec<u8>),
    Mapped(Mmap),
}

impl Bytes {
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the bytes are only read, and a job's inputs do not change while it runs.
        unsafe { Mmap::map(file) }.map(Self::Mapped)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl<'a> Member<'a> {
    pub fn stream(self) -> impl Read + use<'a> {
        io::Cursor::new(self.head).chain(self.rest)
    }

    pub fn bytes(self) -> io::Result<Bytes> {
        let mut bytes = self.head;
        if let Some(file) = self.file.filter(|_| bytes.len() as u64 == HEAD_SIZE) {
            return Bytes::map(file);
        }
        if (self.rest.take(MOST_IN_MEMORY).read_to_end(&mut bytes)? as u64) < MOST_IN_MEMORY {
            return Ok(Bytes::Owned(bytes));
        }
        let mut spilled = tempfile::tempfile()?;
        spilled.write_all(&std::mem::take(&mut bytes))?;
        io::copy(self.rest, &mut spilled)?;
        Bytes::map(&spilled)
    }
}

type Visit<'a> = &'a mut dyn FnMut(Member) -> Result<(), Error>;

/// Visits the files in order. A visitor need not read what it does not want.
pub fn for_each_member(files: &[InputFile], limits: Limits, visit: Visit) -> Result<(), Error> {
    let unpacker = Unpacker {
        limits,
        bytes: Cell::new(0),
        files: Cell::new(0),
        fault: Cell::new(None),
    };
    for InputFile { name, path } in files {
        let outcome = File::open(path)
            .map_err(Error::Io)
            .and_then(|file| unpacker.file(name, &file, visit));
        outcome.map_err(|error| unpacker.first_fault(error, name))?;
    }
    Ok(())
}

/// Where a stream's bytes come from, which decides whose fault a failed read is.
#[derive(Clone, Copy)]
enum Source {
    Disk,
    Compressed(&'static str),
    /// With the bytes that the archive promises.
    Archive(u64),
}

#[derive(Clone, Copy)]
struct Place<'a> {
    name: &'a str,
    layers: u32,
    in_archive: bool,
    file: Option<&'a File>,
}

struct Unpacker {
    limits: Limits,
    bytes: Cell<u64>,
    files: Cell<u64>,
    /// The first failed read. Decoders and parsers above it fail too, but know less about why.
    fault: Cell<Option<Error>>,
}

impl Unpacker {
    fn file(&self, name: &str, file: &File, visit: Visit) -> Result<(), Error> {
        self.count_file()?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(InputError::new(
                Code::UnknownFormat,
                "this is a folder",
                "name its files, or send a tar archive",
            )
            .into());
        }
        let place = Place {
            name,
            layers: 0,
            in_archive: false,
            file: metadata.is_file().then_some(file),
        };
        self.open(place, &mut { file }, Source::Disk, visit)
    }

    fn open(
        &self,
        place: Place,
        stream: &mut dyn Read,
        source: Source,
        visit: Visit,
    ) -> Result<(), Error> {
        if place.layers > MOST_LAYERS {
            let cause = format!("it is packed more than {MOST_LAYERS} layers deep");
            return Err(
                InputError::new(Code::TooDeep, cause, "compress or archive it once").into(),
            );
        }
        let mut rest = Metered {
            stream,
            unpacker: self,
            name: place.name,
            source,
            position: 0,
            counted: false,
        };
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_SIZE).read_to_end(&mut head)?;
        let inner = Place {
            layers: place.layers + 1,
            file: None,
            ..place
        };

        if let Some(format) = compression(&head) {
            let packed = BufReader::with_capacity(HEAD_SIZE as usize, head.as_slice().chain(rest));
            return self.open(
                inner,
                &mut decoder(format, packed)?,
                Source::Compressed(format),
                visit,
            );
        }
        // An archive's bytes are counted here, headers and all, and a mapped file's before they are read.
        match place.file {
            Some(file) => self.count_bytes(file.metadata()?.len())?,
            None if matches!(source, Source::Archive(_)) => {}
            None => {
                self.count_bytes(head.len() as u64)?;
                rest.counted = true;
            }
        }
        if head.get(257..262) == Some(b"ustar") {
            return self.archive(
                inner,
                &mut BufReader::with_capacity(HEAD_SIZE as usize, head.as_slice().chain(rest)),
                visit,
            );
        }
        visit(Member {
            name: place.name,
            in_archive: place.in_archive,
            is_link: false,
            head,
            rest: &mut rest,
            file: place.file,
        })
    }

    fn archive(&self, place: Place, stream: &mut dyn Read, visit: Visit) -> Result<(), Error> {
        let damaged = |error: io::Error| damaged("tar archive", &error);
        let mut archive = tar::Archive::new(stream);
        for entry in archive.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let kind = entry.header().entry_type();
            let is_link = kind.is_symlink() || kind.is_hard_link();
            if kind.is_gnu_sparse() {
                self.count_bytes(entry.size())?;
            } else if !kind.is_file() && !kind.is_contiguous() && !is_link {
                continue;
            }
            self.count_file()?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).replace(char::is_control, "?");
            let name = format!("{}({path:.400})", place.name);
            if is_link {
                visit(Member {
                    name: &name,
                    in_archive: true,
                    is_link,
                    head: Vec::new(),
                    rest: &mut io::empty(),
                    file: None,
                })?;
                continue;
            }
            let mut extensions = entry
                .pax_extensions()
                .map_err(damaged)?
                .into_iter()
                .flatten()
                .flatten();
            if extensions.any(|extension| extension.key_bytes().starts_with(b"GNU.sparse.")) {
                let cause = "it is a sparse file in the PAX format";
                let remedy = "pack it without --sparse, or with --format=gnu";
                return Err(InputError::new(Code::InvalidArchive, cause, remedy)
                    .in_file(&name)
                    .into());
            }
            let source = Source::Archive(entry.size());
            let outcome = self.open(
                Place {
                    name: &name,
                    in_archive: true,
                    ..place
                },
                &mut entry,
                source,
                visit,
            );
            outcome.map_err(|error| self.first_fault(error, &name))?;
        }
        // Reading on checks a compressed archive's checksum, and finds the second of the two blocks that end it.
        if io::copy(archive.into_inner(), &mut io::sink())? == 0 {
            return Err(damaged(io::Error::other("it has no end marker")).into());
        }
        Ok(())
    }

    fn first_fault(&self, error: Error, name: &str) -> Error {
        match self.fault.take().unwrap_or(error) {
            Error::Input(error) => error.in_file(name).into(),
            Error::Io(error) => io::Error::new(error.kind(), format!("{name}: {error}")).into(),
        }
    }

    fn count_bytes(&self, bytes: u64) -> Result<(), InputError> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() <= self.limits.expanded_bytes {
            return Ok(());
        }
        let cause = format!(
            "the upload expands past the limit of {} bytes",
            self.limits.expanded_bytes
        );
        Err(InputError::new(
            Code::ExpandedTooLarge,
            cause,
            "send less in one job, or raise the limit",
        ))
    }

    fn count_file(&self) -> Result<(), InputError> {
        self.files.set(self.files.get() + 1);
        if self.files.get() <= self.limits.files {
            return Ok(());
        }
        let cause = format!(
            "the upload holds more than the limit of {} files",
            self.limits.files
        );
        Err(InputError::new(
            Code::TooManyFiles,
            cause,
            "send fewer in one job, or raise the limit",
        ))
    }
}

fn compression(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x1f, 0x8b, ..] => Some("gzip"),
        // pzstd starts with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some("zstd"),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some("xz"),
        _ => None,
    }
}

fn decoder<'a>(format: &str, packed: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match format {
        "gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        "zstd" => {
            let mut decoder = zstd::Decoder::with_buffer(packed)?;
            decoder.window_log_max(WINDOW_BITS)?;
            Box::new(decoder)
        }
        _ => {
            let stream = liblzma::stream::Stream::new_stream_decoder(
                1 << WINDOW_BITS,
                liblzma::stream::CONCATENATED,
            )?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(packed, stream))
        }
    })
}

fn damaged(what: &str, error: &io::Error) -> InputError {
    let cause = format!(
        "the {what} is cut off or damaged ({:.120})",
        error.to_string().replace(char::is_control, "?")
    );
    InputError::new(
        Code::InvalidArchive,
        cause,
        "pack it again, and send the whole file",
    )
}

/// Counts a stream's bytes, and notes why it failed.
struct Metered<'a> {
    stream: &'a mut dyn Read,
    unpacker: &'a Unpacker,
    name: &'a str,
    source: Source,
    position: u64,
    counted: bool,
}

impl Metered<'_> {
    fn checked_read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        let read = match (self.stream.read(buffer), self.source) {
            (Ok(0), Source::Archive(size)) if self.position < size && !buffer.is_empty() => {
                Err(damaged(
                    "tar archive",
                    &io::Error::other(format!("this member should have {size} bytes")),
                ))
            }
            (Ok(read), _) => Ok(read),
            (Err(error), Source::Disk) => return Err(error.into()),
            (Err(error), Source::Compressed(format)) => {
                Err(damaged(&format!("{format} data"), &error))
            }
            (Err(error), Source::Archive(_)) => Err(damaged("tar archive", &error)),
        };
        let read = read.map_err(|error| {
            error
                .at(format!("unpacked byte {:#x}", self.position))
                .in_file(self.name)
        })?;
        self.position += read as u64;
        self.unpacker
            .count_bytes(if self.counted { read as u64 } else { 0 })?;
        Ok(read)
    }
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.checked_read(buffer).map_err(|fault| {
            let passed_on = io::Error::other(fault.to_string());
            self.unpacker
                .fault
                .set(self.unpacker.fault.take().or(Some(fault)));
            passed_on
        })
    }
}
