//! The code of every error, by which programs tell errors apart.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// A code's name is a promise to users: it never changes once it is released.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    // Options and queries
    InvalidOption = "invalid_option",
    InvalidQuery = "invalid_query",
    NotFound = "not_found",
    WrongJobKind = "wrong_job_kind",

    // Files of any kind
    Unreadable = "unreadable",
    EmptyFile = "empty_file",
    UnknownFormat = "unknown_format",
    InvalidArchive = "invalid_archive",
    TooDeep = "too_deep",
    TooManyFiles = "too_many_files",
    ExpandedTooLarge = "expanded_too_large",
    MixedInputs = "mixed_inputs",
    NoProfile = "no_profile",
    UnsupportedVersion = "unsupported_version",

    // Heap profiles, executables and programs
    InvalidProfile = "invalid_profile",
    TextProfile = "text_profile",
    NotAHeapProfile = "not_a_heap_profile",
    TooManyFrames = "too_many_frames",
    ForeignProfile = "foreign_profile",
    MissingExecutable = "missing_executable",
    InvalidBinary = "invalid_binary",
    NoBuildId = "no_build_id",
    WrongBuildId = "wrong_build_id",
    NoDebugInfo = "no_debug_info",
    MissingProfilingInfo = "missing_profiling_info",
    InvalidProgram = "invalid_program",
    SeveralPrograms = "several_programs",

    // Contextual profiles
    BadContextualProfile = "bad_contextual_profile",
    BadDecision = "bad_decision",
    TooLarge = "too_large",
    TooManyInputs = "too_many_inputs",

    // ThinLTO
    BadArchive = "bad_archive",
    ThinArchive = "thin_archive",
    BadBitcode = "bad_bitcode",
    NativeObject = "native_object",
    NoSummary = "no_summary",
    NoObjects = "no_objects",
    NotAnIndex = "not_an_index",
    BadPlan = "bad_plan",
    ForeignPlan = "foreign_plan",
    ForeignIndex = "foreign_index",
    OtherCopy = "other_copy",
    ArchivedObject = "archived_object",

    // Linking
    UnsupportedTarget = "unsupported_target",
    NoHintedOverloads = "no_hinted_overloads",
    UnsupportedLink = "unsupported_link",
    BadObject = "bad_object",
    RewriteFailed = "rewrite_failed",
    Unwritable = "unwritable",

    // Jobs
    TimeLimit = "time_limit",
    MemoryLimit = "memory_limit",
    Crashed = "crashed",
    WorkerLost = "worker_lost",
    WorkerError = "worker_error",
    StorageFull = "storage_full",
    StorageRefused = "storage_refused",
    DamagedResults = "damaged_results",

    // Requests
    UnknownParameter = "unknown_parameter",
    InvalidLabel = "invalid_label",
    InvalidIdempotencyKey = "invalid_idempotency_key",
    InvalidBuildId = "invalid_build_id",
    EmptyUpload = "empty_upload",
    MalformedUpload = "malformed_upload",
    Unauthorized = "unauthorized",
    ReadOnlyToken = "read_only_token",
    ForeignOrigin = "foreign_origin",
    ForeignHost = "foreign_host",
    JobNotFound = "job_not_found",
    BinaryNotFound = "binary_not_found",
    NoRoute = "no_route",
    WrongMethod = "wrong_method",
    UploadStalled = "upload_stalled",
    NotReady = "not_ready",
    JobFailed = "job_failed",
    JobCancelled = "job_cancelled",
    IdempotencyKeyReused = "idempotency_key_reused",
    QueueFull = "queue_full",
    Internal = "internal",
    Unavailable = "unavailable",
    Draining = "draining",

    // Limits of a request. They share their names with a reader's limits, but not their status.
    UploadTooLarge = "too_large",
    UploadHasTooManyFiles = "too_many_files",
    RouteTakesOneFile = "too_many_files",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let code = Self::ALL.iter().find(|code| code.name() == name);
        code.copied()
            .ok_or_else(|| de::Error::custom(format!("there is no error code {name}")))
    }
}

/// Lets a test spell the name that users see.
#[cfg(test)]
impl PartialEq<&str> for Code {
    fn eq(&self, name: &&str) -> bool {
        self.name() == *name
    }
}
