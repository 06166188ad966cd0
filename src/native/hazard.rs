//! What may safely be done to a function of the target. Only its object shows that.

use serde::{Deserialize, Serialize};

/// For each kind of change, the reason not to make it, if there is one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hazards {
    /// Redirecting its calls and hinting its allocations, or naming an address inside it.
    pub editing: Option<Hazard>,
    pub cloning: Option<Hazard>,
    /// Putting guards at its entry.
    pub guarding: Option<Hazard>,
}

impl Hazards {
    /// The function must stay exactly as it is.
    pub fn all(hazard: Hazard) -> Self {
        Self {
            editing: Some(hazard),
            ..Self::except_editing(hazard)
        }
    }

    /// The function can neither be copied nor lose its symbols, but its calls can change.
    pub fn except_editing(hazard: Hazard) -> Self {
        Self {
            editing: None,
            cloning: Some(hazard),
            guarding: Some(hazard),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    SharesSection,
    NamedSection,
    DataBeforeEntry,
    InnerLabel,
    Instrumented,
    Split,
    IfuncResolver,
    UnusualCode,
    NotInCommand,
    NamedInScript,
    MadeByLink,
    Ambiguous,
    UnreadableObject,
    InAllocator,
}

impl Hazard {
    /// Completes "The function was left alone because ...".
    pub fn reason(self) -> &'static str {
        match self {
            Self::SharesSection => "it shares its section with other code",
            Self::NamedSection => "it is in a section of the program's own naming",
            Self::DataBeforeEntry => "it has data before its entry",
            Self::InnerLabel => "the address of a label inside it is taken",
            Self::Instrumented => "a table of probes or patchable entries lists it",
            Self::Split => {
                "it is split into parts that cannot be told from those of other functions"
            }
            Self::IfuncResolver => "it is an ifunc resolver",
            Self::UnusualCode => "its code does not look like a compiler's",
            Self::NotInCommand => "the link command does not name its object or archive",
            Self::NamedInScript => {
                "a linker script picks its object by a path that a copy cannot have"
            }
            Self::MadeByLink => "its object exists only while the linker runs",
            Self::Ambiguous => "the linker's map does not tell which object it came from",
            Self::UnreadableObject => "its object could not be read",
            Self::InAllocator => "it is part of the allocator",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::SharesSection => {
                "compile it with -ffunction-sections, and with GCC's LTO link with that too"
            }
            Self::NamedSection => "remove its section attribute",
            Self::DataBeforeEntry => {
                "compile it without -fsanitize=function, -fsanitize=kcfi or other prefix data"
            }
            Self::InnerLabel => {
                "move the call out of the function with the computed goto, and avoid -mcmodel=large"
            }
            Self::Instrumented => {
                "compile it without SDT probes, -fpatchable-function-entry, -fxray-instrument and -fsanitize=kcfi"
            }
            Self::Split => {
                "compile it without -fsplit-machine-functions and -fbasic-block-sections, or with \
                 GCC's -fno-reorder-blocks-and-partition"
            }
            Self::IfuncResolver => "allocate outside the resolver",
            Self::UnusualCode => "move the call out of the hand-written assembly",
            Self::NotInCommand => "name the file in the link command, by its path or with -l",
            Self::NamedInScript => "start the script's pattern with a star, as in *plugins/*.o",
            Self::MadeByLink => "compile each source with -c first, and link the objects",
            Self::Ambiguous => "give the archive's members different names",
            Self::UnreadableObject => "build the object again, with clang or GCC",
            Self::InAllocator => "allocate with malloc, operator new or one of their relatives",
        }
    }
}
