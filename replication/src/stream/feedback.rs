//! Tells the publisher how far we are, from a thread of its own, so that neither a sync to disk holds up apply nor a
//! long apply lets `wal_sender_timeout` end the connection.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pgsub_protocol::{Feedback, FeedbackSender};
use pgsub_storage::{CommitSeq, Store};
use pgsub_types::{Lsn, Result};

pub struct Reporter {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

/// Lets another thread ask for the publisher's position, whose answer also wakes the apply worker.
pub struct Prompter(Arc<Shared>);

#[derive(Default)]
struct Shared {
    news: Mutex<News>,
    changed: Condvar,
}

#[derive(Clone, Copy, Default)]
struct News {
    received: Lsn,
    applied: Lsn,
    /// The local commit that stored `applied`.
    commit: CommitSeq,
    is_due: bool,
    wants_reply: bool,
    is_over: bool,
}

impl Reporter {
    /// `applied` must be covered by the store's latest commit. A report goes out at least once per `interval`.
    pub fn start(sender: FeedbackSender, store: Store, applied: Lsn, interval: Duration) -> Result<Reporter> {
        let shared = Arc::new(Shared::default());
        *shared.news.lock() =
            News { received: applied, applied, commit: store.snapshot().seq(), is_due: true, ..News::default() };
        let thread = thread::Builder::new().name("feedback".into()).spawn({
            let shared = shared.clone();
            // The apply worker meets the same failure when it next reads or commits, and reports it.
            move || _ = report(&shared, &sender, &store, interval)
        })?;
        Ok(Reporter { shared, thread: Some(thread) })
    }

    pub fn received(&self, position: Lsn) {
        self.shared.news.lock().received = position;
    }

    pub fn applied(&self, position: Lsn, commit: CommitSeq) {
        self.shared.tell(|news| (news.applied, news.commit) = (position, commit));
    }

    pub fn reply(&self) {
        self.shared.tell(|_| {});
    }

    /// Asks the publisher for a keepalive, which says how far it has sent.
    pub fn ask_position(&self) {
        self.prompter().ask_position();
    }

    pub fn prompter(&self) -> Prompter {
        Prompter(self.shared.clone())
    }
}

impl Prompter {
    pub fn ask_position(&self) {
        self.0.tell(|news| news.wants_reply = true);
    }
}

impl Shared {
    fn tell(&self, change: impl FnOnce(&mut News)) {
        let mut news = self.news.lock();
        change(&mut news);
        news.is_due = true;
        self.changed.notify_one();
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.shared.tell(|news| news.is_over = true);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn report(shared: &Shared, sender: &FeedbackSender, store: &Store, interval: Duration) -> Result<()> {
    loop {
        let mut guard = shared.news.lock();
        let is_quiet = shared.changed.wait_while_for(&mut guard, |news| !news.is_due, interval).timed_out();
        let news = *guard;
        (guard.is_due, guard.wants_reply) = (false, false);
        drop(guard);
        // Sync before confirming: the publisher never sends again what we have confirmed.
        store.wait_durable(news.commit)?;
        let feedback =
            Feedback { written: news.received.max(news.applied), flushed: news.applied, applied: news.applied };
        sender.send(feedback, news.wants_reply || is_quiet)?;
        if news.is_over {
            return Ok(());
        }
    }
}
