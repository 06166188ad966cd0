//! Writes results to files.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use crate::error::Error;

/// A file that is there already stays whole if the content is refused.
pub fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, CreatedOnWrite { path, file: None });
    let written = write(&mut out).and_then(|()| Ok(out.flush()?));
    written.map_err(|error| match error {
        Error::Io(error) => io::Error::new(
            error.kind(),
            format!("cannot write {}: {error}", path.display()),
        )
        .into(),
        refusal => refusal,
    })
}

/// One line.
pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Result<(), Error> {
    serde_json::to_writer(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

struct CreatedOnWrite<'a> {
    path: &'a Path,
    file: Option<File>,
}

impl CreatedOnWrite<'_> {
    fn file(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => File::create(self.path)?,
        };
        Ok(self.file.insert(file))
    }
}

impl Write for CreatedOnWrite<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file()?.flush()
    }
}
