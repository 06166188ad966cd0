//! The service on SQLite and a folder, which needs nothing installed.

/// Runs tests of the suite that `service_cluster.rs` shares.
macro_rules! on_each_setup {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                super::$test(&crate::support::Site::local());
            })*
        }
    };
}

mod service_local;
mod service_suite;
mod support;
