//! Turns SIGTERM and SIGINT into a stop between jobs, with or without pcntl.

use std::ffi::{c_int, c_void};
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use delayer::{Error, ErrorKind, Interrupt, Stop};

use crate::engine;
use crate::failure::Result;
use crate::signals::{AnySignal, Handler, Installed};

const SIGNALS: [c_int; 2] = [libc::SIGTERM, libc::SIGINT];

/// What the signal handler reads.
struct Target {
    stop: Stop,
    /// A child can get a signal before anything else tells it that it is one.
    pid: u32,
    /// For each signal, the handler through which the app's own is reached.
    chained: [std::sync::OnceLock<usize>; 2],
    /// The worker inside whose job this one runs.
    outer: *mut Target,
}

static CURRENT: AtomicPtr<Target> = AtomicPtr::new(ptr::null_mut());

pub struct Shutdown {
    handlers: Vec<Installed>,
    target: Box<Target>,
}

impl Shutdown {
    pub fn watch() -> Result<Self> {
        let stop = Stop::new()
            .map_err(|error| Error::new(ErrorKind::Connection, format!("cannot open a pipe: {error}")))?;
        let target = Target {
            stop,
            pid: std::process::id(),
            chained: Default::default(),
            outer: CURRENT.load(SeqCst),
        };
        let mut shutdown = Self { handlers: Vec::new(), target: Box::new(target) };
        CURRENT.store(&raw mut *shutdown.target, SeqCst);
        for (signal, chained) in SIGNALS.into_iter().zip(&shutdown.target.chained) {
            // Without a handler of the app's, the one that PHP installed would end the process.
            let app_handles =
                engine::call_static(super::SUPPORT, "hasHandler", &[engine::zval(signal)?])?.is_true();
            let installed = Installed::new(signal, on_signal, libc::SA_RESTART);
            if let Some(previous) = installed
                .previous()
                .filter(|previous| app_handles && *previous != on_signal as Handler as usize)
            {
                chained.get_or_init(|| previous);
            }
            shutdown.handlers.push(installed);
        }
        Ok(shutdown)
    }

    pub fn is_asked(&self) -> bool {
        self.target.stop.is_set()
    }

    /// Ends a wait for this, and for any signal that the app handles.
    pub fn interrupt(&self) -> impl Interrupt {
        StopOrSignal(&self.target.stop, AnySignal::default())
    }
}

impl Drop for Shutdown {
    fn drop(&mut self) {
        self.handlers.clear();
        CURRENT.store(self.target.outer, SeqCst);
    }
}

unsafe extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: a target outlives its place in `CURRENT`, and only async-signal-safe calls are made.
    unsafe {
        let Some(target) = CURRENT.load(SeqCst).as_ref() else { return };
        let is_worker = target.pid == std::process::id();
        let insists = signal == libc::SIGINT && target.stop.is_set();
        let mut stopping = Some(target).filter(|_| is_worker);
        while let Some(target) = stopping {
            target.stop.set();
            stopping = target.outer.as_ref();
        }
        if let Some(chained) = target.chained[usize::from(signal == libc::SIGINT)].get() {
            std::mem::transmute::<usize, Handler>(*chained)(signal, info, context);
        } else if insists || !is_worker {
            // A second Ctrl-C, or a child that a job forked.
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

struct StopOrSignal<'a>(&'a Stop, AnySignal);

impl Interrupt for StopOrSignal<'_> {
    fn is_set(&self) -> bool {
        self.0.is_set() || self.1.is_set()
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.0.descriptor()
    }

    fn on_signal(&self) {
        self.1.on_signal();
    }
}
