use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Wakes one thread. A ring while it works is remembered until it next waits.
#[derive(Default)]
pub struct Bell {
    rung: Mutex<bool>,
    sleeper: Condvar,
}

impl Bell {
    pub const NEVER: Duration = Duration::from_secs(24 * 60 * 60);

    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.sleeper.notify_one();
    }

    /// Returns whether it rang.
    pub fn wait(&self, at_most: Duration) -> bool {
        let mut rung = self.rung.lock();
        self.sleeper.wait_while_for(&mut rung, |rung| !*rung, at_most);
        std::mem::take(&mut rung)
    }
}
