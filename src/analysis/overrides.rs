//! The options `cold_through` and `never_cold`, by which a user decides for the contexts that run through a function.

use serde::{Deserialize, Serialize};

use super::options::Options;
use crate::demangle::{demangle, short_name};
use crate::error::{Code, InputError};
use crate::hash::{self, Guid, Set};
use crate::profile::{AllocType, Classification, Profile};

/// What one of the options did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub option: String,
    pub function: String,
    /// All that run through the function.
    pub contexts: u64,
    pub changed_contexts: u64,
    pub changed_bytes: u64,
}

/// `never_cold` comes last, and so wins where a context runs through both.
pub fn apply(
    profile: &Profile,
    options: &Options,
    classification: &mut Classification,
) -> Vec<Override> {
    let mut overrides = Vec::new();
    for (option, names, alloc_type) in [
        ("cold_through", &options.cold_through, AllocType::Cold),
        ("never_cold", &options.never_cold, AllocType::Notcold),
    ] {
        for name in names {
            let functions = functions_named(profile, name);
            let mut done = Override {
                option: option.into(),
                function: name.clone(),
                contexts: 0,
                changed_contexts: 0,
                changed_bytes: 0,
            };
            for (sample, stack) in profile.stacks.iter() {
                if !stack
                    .iter()
                    .any(|&frame| functions.contains(&profile.locations[frame].function))
                {
                    continue;
                }
                done.contexts += 1;
                if std::mem::replace(&mut classification.types[sample], alloc_type) != alloc_type {
                    done.changed_contexts += 1;
                    done.changed_bytes += classification.weights[sample];
                }
            }
            overrides.push(done);
        }
    }
    overrides
}

/// By its symbol, by its signature, or by its qualified name alone, which stands for every overload and instance.
fn functions_named(profile: &Profile, name: &str) -> Set<Guid> {
    let symbols = profile.symbols.iter();
    let named = symbols.filter(|(_, it)| {
        it.name == name || short_name(&it.name) == name || demangle(&it.name) == name
    });
    // An indexed profile has no names, but the hashes of symbols.
    named
        .map(|(&guid, _)| guid)
        .chain([hash::guid(name)])
        .collect()
}

/// A misspelt name must not pass for one that changed nothing.
pub fn check(options: &Options, overrides: &[Override]) -> Result<(), InputError> {
    let refusal = |cause: String, remedy| Err(InputError::new(Code::InvalidOption, cause, remedy));
    if overrides.len() < options.cold_through.len() + options.never_cold.len() {
        return refusal(
            "cold_through and never_cold decide for a profile's contexts, and there is no heap profile".into(),
            "send the profile too",
        );
    }
    match overrides.iter().find(|done| done.contexts == 0) {
        None => Ok(()),
        Some(Override {
            option, function, ..
        }) => refusal(
            format!(
                "{option} is {function:?}, and no context runs through a function of that name"
            ),
            "give a name as the lists of contexts show it, such as Store::load, or the function's symbol",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::classify::classify;
    use crate::profile::tests::profile;

    #[test]
    fn the_user_decides_and_never_cold_wins() {
        let profile = profile(&[
            ("make:1 archive:1 main:1", false, 100),
            ("make:1 index:1 archive:2 main:1", true, 20),
            ("make:1 serve:1 main:2", false, 3),
        ]);
        let mut options = Options {
            cold_through: vec!["archive".into()],
            never_cold: vec!["index".into()],
            ..Options::default()
        };
        let classified = classify(Some(&profile), &options).unwrap();
        let Classification { types, weights } = &classified.classification;
        let cold = types.iter().filter(|(_, kind)| kind.is_cold());
        assert_eq!(Vec::from_iter(cold.map(|(id, _)| weights[id])), [100]);
        let done = classified
            .overrides
            .iter()
            .map(|it| (it.contexts, it.changed_bytes));
        assert_eq!(Vec::from_iter(done), [(2, 100), (1, 20)]);

        options.never_cold.push("indx".into());
        let refusal = classify(Some(&profile), &options).err().unwrap();
        assert!(
            refusal.cause.starts_with("never_cold is \"indx\""),
            "{refusal}"
        );
    }
}
