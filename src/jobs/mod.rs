//! The queue, the stores and the workers.
