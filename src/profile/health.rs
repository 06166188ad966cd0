//! Signs that a profile was recorded or classified in a way that spoils the plan.

use super::parting::NOISE;
use super::{Counters, Ending, Obstacle, Profile, Thresholds};
use crate::arena::Id;
use crate::error::{Warning, WarningCode};

pub const KEEP_FRAME_POINTERS: &str =
    "build the profiled program with -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";

/// `are_auto` says that both thresholds were chosen from this profile.
pub fn check(profile: &Profile, thresholds: Thresholds, are_auto: bool) -> Vec<Warning> {
    // These are about MemProf. A recording has the recorder's own.
    if profile.recording.is_some() {
        return Vec::new();
    }
    [
        nothing_cold(profile, thresholds, are_auto),
        near_threshold(profile, thresholds),
        at_limit(profile),
        broken(profile),
        stacks_missing(profile),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn nothing_cold(profile: &Profile, thresholds: Thresholds, are_auto: bool) -> Option<Warning> {
    let hintable = profile
        .samples
        .rows()
        .iter()
        .filter(|sample| sample.obstacle.is_none());
    let hintable: Vec<_> = hintable
        .map(|sample| sample.counters)
        .filter(|sums| sums.allocations > 0)
        .collect();
    if hintable.iter().any(|counters| thresholds.is_cold(counters)) {
        return None;
    }
    let Some(better) = suggest(&hintable, thresholds) else {
        let remedy =
            "profile a run that allocates through operator new, and send every instrumented module";
        return Some(Warning::new(
            WarningCode::NothingCold,
            "the profile has no context that a hint could reach",
            remedy,
        ));
    };
    let longest = hintable
        .iter()
        .map(Counters::mean_lifetime_ms)
        .fold(0.0, f32::max)
        / 1000.0;
    let message = format!(
        "nothing from operator new is cold at cold_lifetime={} and cold_density={}; the longest mean lifetime is {longest:.3} s",
        thresholds.lifetime, thresholds.density
    );
    let remedy = format!(
        "profile a longer run, {}or try cold_lifetime={} and cold_density={}, at which {} of {} contexts are cold",
        if are_auto { "" } else { "set both to auto, " },
        better.lifetime,
        better.density,
        hintable
            .iter()
            .filter(|counters| better.is_cold(counters))
            .count(),
        hintable.len()
    );
    Some(Warning::new(WarningCode::NothingCold, message, remedy))
}

/// Prefers thresholds that leave something notcold, and then the longest lifetime that makes a fair share cold.
fn suggest(contexts: &[Counters], given: Thresholds) -> Option<Thresholds> {
    let fair_share = contexts.iter().map(|counters| counters.bytes).sum::<u64>() / 20;
    let candidates = [0.0, 0.75, 0.95, 1.0]
        .into_iter()
        .filter_map(|share| candidate(contexts, given, share));
    candidates.max_by_key(|thresholds| {
        let cold = contexts
            .iter()
            .filter(|counters| thresholds.is_cold(counters));
        (
            cold.clone().count() < contexts.len(),
            cold.map(|counters| counters.bytes)
                .sum::<u64>()
                .min(fair_share),
        )
    })
}

/// Round thresholds, no stricter than the given ones, for the least used of the bytes that outlive `share` of all.
fn candidate(contexts: &[Counters], given: Thresholds, share: f64) -> Option<Thresholds> {
    let long = quantile(contexts.iter(), Counters::mean_lifetime_ms, share)? / 1000.0;
    let lifetime = round_numbers()
        .take_while(|&step| step <= long / 2.0)
        .last()
        .unwrap_or(0.0)
        .min(given.lifetime);
    let long_lived = |counters: &&Counters| {
        Thresholds {
            lifetime,
            density: f64::INFINITY,
        }
        .is_cold(counters)
    };
    let sparse = quantile(contexts.iter().filter(long_lived), Counters::density, 0.25)?;
    let density = round_numbers()
        .find(|&step| step as f32 > (sparse * NOISE) as f32)?
        .max(given.density);
    Some(Thresholds { lifetime, density })
}

/// 0.001, 0.002, 0.005, 0.01 and so on.
fn round_numbers() -> impl Iterator<Item = f64> {
    (0..24).flat_map(|power| [1, 2, 5].map(|digit| (digit * 10u128.pow(power)) as f64 / 1000.0))
}

/// The value that this share of the bytes does not exceed.
fn quantile<'a>(
    contexts: impl Iterator<Item = &'a Counters>,
    value: fn(&Counters) -> f32,
    share: f64,
) -> Option<f64> {
    let mut values: Vec<_> = contexts
        .map(|counters| (value(counters), counters.bytes as f64))
        .collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = share * values.iter().map(|(_, bytes)| bytes).sum::<f64>();
    let found = values.iter().find(|(_, bytes)| {
        left -= bytes;
        left <= 0.0
    });
    found.or(values.last()).map(|&(value, _)| value.into())
}

fn near_threshold(profile: &Profile, thresholds: Thresholds) -> Option<Warning> {
    const LEAST_PERCENT: f64 = 10.0;
    let mut borderline = 0;
    let mut possibly_cold = 0;
    for sample in profile
        .samples
        .rows()
        .iter()
        .filter(|sample| sample.obstacle.is_none())
    {
        let counters = &sample.counters;
        if thresholds.is_borderline(counters) {
            borderline += counters.bytes;
            possibly_cold += counters.bytes;
        } else if thresholds.is_cold(counters) {
            possibly_cold += counters.bytes;
        }
    }
    let percent = 100.0 * borderline as f64 / possibly_cold.max(1) as f64;
    let message = format!(
        "{percent:.0}% of the bytes that may be cold lie near cold_lifetime={} or cold_density={}, so the next profile may change their type",
        thresholds.lifetime, thresholds.density
    );
    let remedy = "move that threshold away from them, or profile a longer run";
    (percent >= LEAST_PERCENT).then(|| Warning::new(WarningCode::NearThreshold, message, remedy))
}

fn at_limit(profile: &Profile) -> Option<Warning> {
    let share = share_of(profile, Ending::AtLimit, 1)?;
    let message =
        format!("{share} end at the runtime's limit on frames, so their outer callers are unknown");
    Some(Warning::new(
        WarningCode::StacksCutShort,
        message,
        remedy_for_limit(profile),
    ))
}

pub fn remedy_for_limit(profile: &Profile) -> &'static str {
    if profile.recording.is_some() {
        "part the two uses nearer to the allocation, since a recording has the innermost 128 calls"
    } else if profile.is_cut_at_most_frames() {
        "profile an input with shallower recursion, since the runtime records no more than 255 frames"
    } else {
        "profile with MEMPROF_OPTIONS=malloc_context_size=255"
    }
}

fn broken(profile: &Profile) -> Option<Warning> {
    let share = share_of(profile, Ending::Broken, 10)?;
    let message = format!(
        "{share} stop before the start of their thread, so different contexts may have become one"
    );
    Some(Warning::new(
        WarningCode::MissingFramePointers,
        message,
        KEEP_FRAME_POINTERS,
    ))
}

/// The profiler walks only a thread's own stack, so on any other it records nothing but the allocator.
pub fn stacks_missing(profile: &Profile) -> Option<Warning> {
    const LEAST_PERCENT: u128 = 10;
    if profile.recording.is_some() {
        return None;
    }
    let (mut all, mut missing) = (0, 0);
    for (id, sample) in profile.samples.iter() {
        let has_no_caller = profile.stacks[id].is_empty()
            && profile.endings.rows().get(id.index()) == Some(&Ending::Broken);
        if sample.obstacle != Some(Obstacle::Runtime) {
            all += u128::from(sample.counters.bytes);
            missing += u128::from(if has_no_caller {
                sample.counters.bytes
            } else {
                0
            });
        }
    }
    let percent = (100 * missing).checked_div(all)?;
    (percent >= LEAST_PERCENT).then(|| {
        Warning::new(
            WarningCode::StacksMissing,
            format!("the profiler recorded no stack for {percent}% of the bytes, as happens on fibers and stackful coroutines"),
            "profile a run that does that work on threads",
        )
    })
}

/// Words for the stacks with this ending, if they are at least `least_percent` of all that have frames.
fn share_of(profile: &Profile, ending: Ending, least_percent: usize) -> Option<String> {
    let endings = profile
        .endings
        .iter()
        .filter(|&(sample, _)| !profile.stacks[sample].is_empty());
    let all = endings.clone().count();
    let some = endings.filter(|&(_, &other)| other == ending).count();
    (some > 0 && some * 100 >= all * least_percent)
        .then(|| format!("{some} of {all} stacks ({}%)", some * 100 / all))
}
