//! A small process that outlives the server by a moment, to kill its children after a SIGKILL or a
//! crash. Linux's parent-death signal would miss grandchildren, such as those of `queue:listen`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use delayer::process::lock;
use rustix::process::{Pid, Signal, kill_process_group};

static REAPER: Mutex<Option<Child>> = Mutex::new(None);

pub(super) fn ensure_running() -> io::Result<()> {
    let mut reaper = lock(&REAPER);
    if reaper.as_mut().is_none_or(|reaper| !matches!(reaper.try_wait(), Ok(None))) {
        let mut command = Command::new(crate::daemon::own_program()?);
        command.arg0("delayer").arg("reap").process_group(0);
        *reaper = Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    }
    Ok(())
}

pub(super) fn watch(group: Pid) {
    tell(group.as_raw_pid());
}

pub(super) fn forget(group: Pid) {
    tell(-group.as_raw_pid());
}

fn tell(number: i32) {
    if let Some(pipe) = lock(&REAPER).as_mut().and_then(|reaper| reaper.stdin.as_mut()) {
        // A reaper that was killed is replaced at the next start of a child.
        let _ = pipe.write_all(format!("{number}\n").as_bytes());
    }
}

/// The reaper itself. Its input ends when the server does.
pub fn run() {
    let mut groups = HashSet::new();
    for number in io::stdin().lines().map_while(|line| line.ok()?.parse::<i32>().ok()) {
        match number {
            2.. => groups.insert(number),
            _ => groups.remove(&number.saturating_neg()),
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}
