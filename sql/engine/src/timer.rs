//! Raises interrupts when their time comes. One thread, started on first use, serves every session.

use std::sync::{Arc, Once};
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use pgsub_types::{Interrupt, InterruptReason};

pub(crate) struct Timer {
    shared: Arc<(Mutex<Alarms>, Condvar)>,
    started: Once,
}

#[derive(Default)]
struct Alarms {
    by_pid: HashMap<u32, (Instant, Interrupt, InterruptReason)>,
    /// When the thread will look next by itself. Most alarms are later, and so cost no wake-up.
    next_look: Option<Instant>,
}

impl Default for Timer {
    fn default() -> Self {
        Timer { shared: Arc::default(), started: Once::new() }
    }
}

impl Timer {
    /// Replaces the session's alarm.
    pub fn set(&self, pid: u32, at: Instant, interrupt: &Interrupt, reason: InterruptReason) {
        self.started.call_once(|| {
            let shared = self.shared.clone();
            std::thread::spawn(move || watch(&shared.0, &shared.1));
        });
        let mut alarms = self.shared.0.lock();
        alarms.by_pid.insert(pid, (at, interrupt.clone(), reason));
        if alarms.next_look.is_none_or(|next| at < next) {
            self.shared.1.notify_one();
        }
    }

    /// Once this returns, the alarm cannot go off.
    pub fn clear(&self, pid: u32) {
        self.shared.0.lock().by_pid.remove(&pid);
    }
}

fn watch(alarms: &Mutex<Alarms>, changed: &Condvar) {
    let mut alarms = alarms.lock();
    loop {
        let now = Instant::now();
        for (_, (_, interrupt, reason)) in alarms.by_pid.extract_if(|_, (at, ..)| *at <= now) {
            interrupt.raise(reason);
        }
        alarms.next_look = alarms.by_pid.values().map(|(at, ..)| *at).min();
        match alarms.next_look {
            Some(at) => _ = changed.wait_until(&mut alarms, at),
            None => changed.wait(&mut alarms),
        }
    }
}
