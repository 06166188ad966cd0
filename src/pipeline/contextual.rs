//! A job on a contextual profile.

use std::io::{self, Write};

use super::{Error, Progress, View};
use crate::error::{InputError, Warning};
use crate::formats::ctxprof::Inputs;

pub struct Contextual {}

impl Contextual {
    pub fn run(_inputs: Inputs, _progress: Progress) -> Result<Self, InputError> {
        Err(InputError::new("unsupported", "not built yet", "wait"))
    }

    pub fn write_report(&self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    pub fn summary(&self) -> String {
        String::new()
    }

    pub fn warnings(&self) -> &[Warning] {
        &[]
    }

    pub fn render(&self, _view: &View, _out: &mut dyn Write) -> Result<(), Error> {
        Ok(())
    }

    pub fn encode(&self, _out: &mut Vec<u8>) {}

    pub fn decode(_bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self {})
    }

    pub fn weight(&self) -> usize {
        0
    }
}
