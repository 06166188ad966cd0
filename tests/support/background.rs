//! A process that runs beside a test.

use std::process::{Child, Command, ExitStatus};

use super::eventually;

/// Killed when dropped, since a process that a failed test leaves would keep the test run's output open.
pub struct Background {
    pub child: Child,
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let child = command.spawn().unwrap();
        Self { child }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the process has ended", || self.child.try_wait().unwrap())
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.kill();
    }
}
