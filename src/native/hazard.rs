//! What may safely be done to a function of the target. Only its object shows that.

/// For each kind of change, the reason not to make it, if there is one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hazards {
    /// Redirecting its calls and hinting its allocations, or naming an address inside it.
    pub editing: Option<Hazard>,
    pub cloning: Option<Hazard>,
    /// Putting guards at its entry.
    pub guarding: Option<Hazard>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    SharesSection,
}

impl Hazard {
    /// Completes "The function was left alone because ...".
    pub fn reason(self) -> &'static str {
        match self {
            Self::SharesSection => "it shares its section with other code",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::SharesSection => "compile it with -ffunction-sections",
        }
    }
}
