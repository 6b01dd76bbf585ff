//! A connected socket, with or without TLS, that one thread may read while others write.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::ClientConnection;
use socket2::Socket;

const CIPHERTEXT_BYTES: usize = 64 * 1024;

/// The writing side. The lock keeps messages whole, and is never held while waiting to read.
pub(crate) struct Sender {
    pub socket: Socket,
    tls: Mutex<Option<ClientConnection>>,
}

impl Sender {
    pub fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        let mut guard = self.tls.lock();
        let Some(tls) = guard.as_mut() else { return (&self.socket).write_all(bytes) };
        while !bytes.is_empty() {
            bytes = &bytes[tls.writer().write(bytes)?..];
            while tls.wants_write() {
                tls.write_tls(&mut &self.socket)?;
            }
        }
        Ok(())
    }
}

pub(crate) struct Transport {
    pub sender: Arc<Sender>,
    /// Bytes from the socket that TLS has not taken yet; `None` without TLS.
    ciphertext: Option<(Box<[u8]>, std::ops::Range<usize>)>,
}

impl Transport {
    pub fn new(socket: Socket, tls: Option<ClientConnection>) -> Transport {
        let ciphertext = tls.is_some().then(|| (vec![0; CIPHERTEXT_BYTES].into(), 0..0));
        Transport { sender: Arc::new(Sender { socket, tls: Mutex::new(tls) }), ciphertext }
    }

    /// The server's certificate in DER, when TLS is on.
    pub fn server_certificate(&self) -> Option<Vec<u8>> {
        Some(self.sender.tls.lock().as_ref()?.peer_certificates()?.first()?.to_vec())
    }

    /// Reads what has arrived, waiting no longer than the socket's time-out. Zero means that the peer closed.
    pub fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut socket = &self.sender.socket;
        let Some((ciphertext, unread)) = &mut self.ciphertext else { return socket.read(into) };
        let mut filled = 0;
        loop {
            if let Some(tls) = self.sender.tls.lock().as_mut() {
                while filled < into.len() {
                    match tls.reader().read(&mut into[filled..]) {
                        Ok(0) => return Ok(filled),
                        Ok(count) => filled += count,
                        Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                        Err(_) if unread.start == unread.end => break,
                        Err(_) => {
                            unread.start += tls.read_tls(&mut &ciphertext[unread.clone()])?;
                            tls.process_new_packets().map_err(io::Error::other)?;
                        }
                    }
                }
            }
            if filled > 0 {
                return Ok(filled);
            }
            *unread = 0..socket.read(ciphertext)?;
            if unread.end == 0 {
                return Ok(0);
            }
        }
    }
}

/// Whether a read failed only because nothing arrived in time.
pub(crate) fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
