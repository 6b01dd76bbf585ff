//! Holds idle connections, which then need no thread, nor the stack and allocator pages that come with one.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::sync::Arc;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use parking_lot::Mutex;

pub struct Parking<T> {
    registry: Registry,
    parked: Mutex<HashMap<RawFd, T>>,
}

impl<T: Send + 'static> Parking<T> {
    /// `wake` gets each item back once its socket has input or is closed.
    pub fn start(wake: impl Fn(T) + Send + 'static) -> io::Result<Arc<Self>> {
        let mut poll = Poll::new()?;
        let parking = Arc::new(Parking { registry: poll.registry().try_clone()?, parked: Mutex::default() });
        let (own, mut events) = (parking.clone(), Events::with_capacity(256));
        std::thread::Builder::new().name("parking".into()).spawn(move || {
            loop {
                if let Err(error) = poll.poll(&mut events, None) {
                    assert_eq!(error.kind(), ErrorKind::Interrupted, "{error}");
                }
                events.iter().filter_map(|event| own.take(event.token().0 as RawFd)).for_each(&wake);
            }
        })?;
        Ok(parking)
    }

    /// The item must keep the socket open. It comes straight back if the socket cannot be watched.
    pub fn park(&self, socket: RawFd, item: T) -> Option<T> {
        let mut parked = self.parked.lock();
        match self.registry.register(&mut SourceFd(&socket), Token(socket as usize), Interest::READABLE) {
            Ok(()) => parked.insert(socket, item),
            Err(_) => Some(item),
        }
    }

    fn take(&self, socket: RawFd) -> Option<T> {
        let item = self.parked.lock().remove(&socket)?;
        _ = self.registry.deregister(&mut SourceFd(&socket));
        Some(item)
    }
}
