//! A value that one thread publishes, and that others read or wait on.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

type Listener = Box<dyn Fn() + Send + Sync>;

#[derive(Default)]
pub struct Watch<T> {
    value: Mutex<T>,
    changed: Condvar,
    listeners: Mutex<Vec<Listener>>,
}

impl<T: Clone> Watch<T> {
    pub fn new(value: T) -> Self {
        Self { value: value.into(), changed: Condvar::new(), listeners: Mutex::default() }
    }

    pub fn get(&self) -> T {
        self.value.lock().clone()
    }

    /// `change` returns whether listeners should hear of it. Waiters always look.
    pub fn update(&self, change: impl FnOnce(&mut T) -> bool) {
        let is_news = change(&mut self.value.lock());
        self.changed.notify_all();
        if is_news {
            self.listeners.lock().iter().for_each(|listener| listener());
        }
    }

    /// `listener` runs on the publisher's thread, so it should only wake another.
    pub fn on_change(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.listeners.lock().push(Box::new(listener));
    }

    /// The value once it `is_reached`, or as it is at `deadline`.
    pub fn wait_until(&self, deadline: Option<Instant>, is_reached: impl Fn(&T) -> bool) -> T {
        let mut value = self.value.lock();
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut value, |value| !is_reached(value), deadline),
            None => self.changed.wait_while(&mut value, |value| !is_reached(value)),
        }
        value.clone()
    }
}
