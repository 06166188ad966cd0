//! A job on a contextual profile.
