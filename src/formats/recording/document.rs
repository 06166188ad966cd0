//! A recording as its JSON has it. Tables refer to each other by index.

use serde::{Deserialize, Serialize};

use crate::error::{Code, InputError, Warning};
use crate::profile::recording::{Figures, Usage, Window, steady_windows};

const VERSION: u32 = 1;
pub const MOST_WINDOWS: usize = 16;
const MOST_FRAMES_OF_A_PLACE: usize = 1000;
const MOST_PLACES_OF_A_STACK: usize = 1000;
/// Far above any machine's memory, and low enough that no sum overflows. A variance is a square.
const LARGEST_FIGURE: f64 = (1_u64 << 50) as f64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// The format's version. It comes first, also in sorted order, since a file is recognized by its head.
    coldcall_recording: u32,
    pub command: String,
    /// What the recorder found wrong with the run.
    pub warnings: Vec<Warning>,
    pub windows: Vec<Window>,
    pub modules: Vec<Module>,
    pub functions: Vec<Function>,
    pub places: Vec<Place>,
    pub contexts: Vec<Context>,
}

/// An executable or a shared library.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// Without its folder.
    pub name: String,
    /// In hex, and empty if it has none.
    pub build_id: String,
    pub is_executable: bool,
    pub has_debug_info: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    /// In hex. It is the hash of the name, unless GCC gave the function only a plain one.
    pub id: String,
    pub name: String,
    pub file: String,
    pub first_line: u32,
}

/// The last byte of a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// `None` for code that lay in no file.
    pub module: Option<usize>,
    /// In the module's file, as its debug info counts.
    pub address: u64,
    /// That of the code around it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub symbol: String,
    /// Innermost first: a function, the line's offset from its first, and the column.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<(usize, u32, u32)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    /// Places, innermost first.
    pub stack: Vec<usize>,
    pub ending: StackEnding,
    /// One for each window, or none if it never held anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage: Vec<Usage>,
    /// The contexts that `realloc` passed its blocks on to, each with the share of them that lived on there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grows_into: Vec<(usize, f64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StackEnding {
    Whole,
    AtLimit,
    #[default]
    Broken,
}

impl Document {
    /// The key that only such a file has.
    pub const MARK: &str = "coldcall_recording";

    pub fn new(command: String) -> Self {
        Self {
            coldcall_recording: VERSION,
            command,
            warnings: Vec::new(),
            windows: Vec::new(),
            modules: Vec::new(),
            functions: Vec::new(),
            places: Vec::new(),
            contexts: Vec::new(),
        }
    }

    pub fn read(bytes: &[u8]) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Version {
            coldcall_recording: u32,
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let unreadable = |error: serde_json::Error| damaged(&error).at_line(error.line() as u64);
        let Version { coldcall_recording } = serde_json::from_slice(text).map_err(unreadable)?;
        if coldcall_recording != VERSION {
            let cause = format!(
                "the recording has version {coldcall_recording}, and this coldcall reads {VERSION}"
            );
            return Err(InputError::new(
                Code::UnsupportedVersion,
                cause,
                "upgrade coldcall",
            ));
        }
        let document: Self = serde_json::from_slice(text).map_err(unreadable)?;
        document.check()?;
        Ok(document)
    }

    /// That of the median window after loading.
    pub fn steady_usage(&self, context: &Context) -> Usage {
        let steady = context.usage.get(steady_windows(&self.windows));
        Usage::median(steady.unwrap_or_default())
    }

    fn check(&self) -> Result<(), InputError> {
        if !(1..=MOST_WINDOWS).contains(&self.windows.len()) {
            return Err(
                damaged(&format!("it must have 1 to {MOST_WINDOWS} windows")).at("windows"),
            );
        }
        check_each("windows", &self.windows, |window| {
            let figures = [
                window.totals.values(),
                vec![window.end_seconds, window.held_bytes],
            ];
            require(
                are_plausible(&figures.concat()),
                "a figure is negative or too large",
            )
        })?;
        check_each("functions", &self.functions, |function| {
            require(
                u64::from_str_radix(&function.id, 16).is_ok(),
                "its id is not 64 bits in hex",
            )
        })?;
        check_each("places", &self.places, |place| self.check_place(place))?;
        check_each("contexts", &self.contexts, |context| {
            self.check_context(context)
        })
    }

    fn check_place(&self, place: &Place) -> Result<(), &'static str> {
        require(
            place
                .module
                .is_none_or(|module| module < self.modules.len()),
            "there is no such module",
        )?;
        require(
            place.frames.len() <= MOST_FRAMES_OF_A_PLACE,
            "it has over 1000 frames",
        )?;
        let mut functions = place.frames.iter().map(|frame| frame.0);
        require(
            functions.all(|function| function < self.functions.len()),
            "there is no such function",
        )
    }

    fn check_context(&self, context: &Context) -> Result<(), &'static str> {
        require(
            context.stack.len() <= MOST_PLACES_OF_A_STACK,
            "its stack has over 1000 places",
        )?;
        require(
            context.stack.iter().all(|&place| place < self.places.len()),
            "there is no such place",
        )?;
        require(
            [0, self.windows.len()].contains(&context.usage.len()),
            "its usage is not one for each window",
        )?;
        for usage in &context.usage {
            let variance = usage.variance.sqrt();
            require(
                are_plausible(&Usage { variance, ..*usage }.values()),
                "a figure is negative or too large",
            )?;
        }
        for (other, share) in &context.grows_into {
            require(*other < self.contexts.len(), "it grows into no context")?;
            require((0.0..=1.0).contains(share), "a share is not from 0 to 1")?;
        }
        Ok(())
    }
}

fn are_plausible(figures: &[f64]) -> bool {
    figures
        .iter()
        .all(|figure| (0.0..=LARGEST_FIGURE).contains(figure))
}

fn require(holds: bool, cause: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(cause)
}

fn check_each<T>(
    key: &str,
    rows: &[T],
    check: impl Fn(&T) -> Result<(), &'static str>,
) -> Result<(), InputError> {
    for (index, row) in rows.iter().enumerate() {
        check(row).map_err(|cause| damaged(&cause).at(format!("{key}[{index}]")))?;
    }
    Ok(())
}

fn damaged(cause: &dyn std::fmt::Display) -> InputError {
    InputError::new(
        Code::InvalidProfile,
        format!("the recording is cut off or damaged: {cause}"),
        "send the file as coldcall record wrote it",
    )
}
