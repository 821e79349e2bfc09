//! Runs an action from another thread when a job takes too long. Arming it costs no system call.

use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::process::{self, lock};

/// Runs when the time is up, and returns how long until it is to run again.
type Action = Box<dyn FnMut() -> Option<Duration> + Send>;

#[derive(Default)]
struct State {
    armed: Option<(Instant, Action)>,
    /// When the thread looks next; none while it sleeps until told.
    alarm: Option<Instant>,
    closed: bool,
}

pub struct Watchdog {
    shared: Arc<(Mutex<State>, Condvar)>,
    thread: Option<JoinHandle<()>>,
    generation: u32,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let shared = Arc::<(Mutex<State>, Condvar)>::default();
        let watched = shared.clone();
        let thread = process::spawn("delayer-timeout", move || watch(&watched.0, &watched.1))?;
        Ok(Self { shared, thread: Some(thread), generation: process::generation() })
    }

    pub fn arm(&self, timeout: Duration, action: impl FnMut() -> Option<Duration> + Send + 'static) {
        let deadline = Instant::now() + timeout;
        self.change(|state| {
            state.armed = Some((deadline, Box::new(action)));
            state.alarm.is_none_or(|alarm| deadline < alarm)
        });
    }

    /// Once this returns, the action is not running and will not run.
    pub fn disarm(&self) {
        self.change(|state| {
            state.armed = None;
            false
        });
    }

    /// `edit` returns whether the thread must look. A forked child has no thread, and does nothing.
    fn change(&self, edit: impl FnOnce(&mut State) -> bool) -> bool {
        let owned = self.generation == process::generation();
        if owned && edit(&mut lock(&self.shared.0)) {
            self.shared.1.notify_one();
        }
        owned
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let thread = self.thread.take();
        let owned = self.change(|state| {
            state.closed = true;
            true
        });
        match thread {
            Some(thread) if owned => drop(thread.join()),
            thread => std::mem::forget(thread),
        }
    }
}

fn watch(state: &Mutex<State>, changed: &Condvar) {
    let mut state = lock(state);
    while !state.closed {
        if let Some((_, mut action)) = state.armed.take_if(|(deadline, _)| *deadline <= Instant::now()) {
            state.armed = action().map(|again| (Instant::now() + again, action));
        }
        // Keeping the last alarm spares the jobs that follow a wake-up each.
        let pending = state.alarm.filter(|alarm| *alarm > Instant::now());
        state.alarm = state.armed.as_ref().map(|(deadline, _)| *deadline).or(pending);
        let sleep =
            state.alarm.map_or(Duration::MAX, |alarm| alarm.saturating_duration_since(Instant::now()));
        state = changed.wait_timeout(state, sleep).unwrap_or_else(PoisonError::into_inner).0;
    }
}
