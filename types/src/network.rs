//! `inet` and `cidr`, stored as the prefix length and then the address; `macaddr` and `macaddr8`, as their bytes.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use crate::io::{bad_binary, invalid_input, trim_space};
use crate::{Result, Type, Value, bail, error, oid};

/// The codes that PostgreSQL's binary form has for IPv4 and IPv6.
const FAMILIES: [u8; 2] = [2, 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inet {
    pub address: u128,
    /// The bits in an address: 32 or 128.
    pub width: u32,
    pub prefix: u32,
}

impl Inet {
    pub fn from_bytes(bytes: &[u8]) -> Inet {
        let address = bytes[1..].iter().fold(0, |address, &byte| address << 8 | u128::from(byte));
        Inet { address, width: 8 * (bytes.len() as u32 - 1), prefix: bytes[0].into() }
    }

    pub fn store(self, out: &mut Vec<u8>) {
        out.push(self.prefix as u8);
        out.extend_from_slice(&self.address.to_be_bytes()[16 - self.width as usize / 8..]);
    }

    pub fn to_value(self) -> Value {
        let mut bytes = Vec::new();
        self.store(&mut bytes);
        bytes.into()
    }

    pub fn all_ones(self) -> u128 {
        u128::MAX >> (128 - self.width)
    }

    pub fn host_mask(self) -> u128 {
        self.all_ones().checked_shr(self.prefix).unwrap_or(0)
    }

    pub fn network(self) -> Inet {
        Inet { address: self.address & !self.host_mask(), ..self }
    }

    pub fn broadcast(self) -> Inet {
        Inet { address: self.address | self.host_mask(), ..self }
    }

    /// The same address with a prefix that covers all of it.
    pub fn host(self) -> Inet {
        Inet { prefix: self.width, ..self }
    }

    /// Whether `other` is this network or lies in it.
    pub fn contains(self, other: Inet) -> bool {
        self.prefix <= other.prefix && Inet { prefix: self.prefix, ..other }.network() == self.network()
    }

    pub fn rank(self) -> (u32, u128, u32, u128) {
        (self.width, self.network().address, self.prefix, self.address)
    }

    pub(crate) fn encode_key(self, out: &mut Vec<u8>) {
        let unused = 16 - self.width as usize / 8;
        out.push(self.width as u8);
        out.extend_from_slice(&self.network().address.to_be_bytes()[unused..]);
        self.store(out);
    }

    pub fn parse(ty: &Type, text: &str) -> Result<Inet> {
        let is_cidr = is_cidr(ty);
        let inet = Inet::read(text, is_cidr).ok_or_else(|| invalid_input(ty.base(), text))?;
        if is_cidr && inet.network() != inet {
            return Err(error!(INVALID_TEXT_REPRESENTATION, "invalid cidr value: \"{text}\"")
                .with_detail("Value has bits set to right of mask."));
        }
        Ok(inet)
    }

    fn read(text: &str, is_cidr: bool) -> Option<Inet> {
        let number = |digits: &str| digits.bytes().all(|c| c.is_ascii_digit()).then(|| digits.parse::<u8>().ok())?;
        let (address, prefix) = match text.split_once('/') {
            Some((address, prefix)) => (address, Some(u32::from(number(prefix)?))),
            None => (text, None),
        };
        if address.contains(':') {
            let address = address.parse::<Ipv6Addr>().ok()?.to_bits();
            return Some(Inet { address, width: 128, prefix: prefix.unwrap_or(128) }).filter(|inet| inet.prefix <= 128);
        }
        let octets = match address.strip_prefix("0x").or(address.strip_prefix("0X")) {
            Some(digits) if is_cidr => hex::decode(format!("{digits}{}", "0".repeat(digits.len() % 2))).ok()?,
            _ => address
                .strip_suffix('.')
                .filter(|_| !is_cidr)
                .unwrap_or(address)
                .split('.')
                .map(number)
                .collect::<Option<_>>()?,
        };
        let written = 8 * octets.len() as u32;
        let prefix = match (prefix, octets.first()?) {
            (Some(prefix), _) => (is_cidr || prefix < written + 8).then_some(prefix)?,
            (None, _) if !is_cidr => (written == 32).then_some(32)?,
            // A network without a prefix has that of its class, or as many bits as were written.
            (None, 224) if written == 8 => 4,
            (None, 240..) => 32,
            (None, 192..224) => written.max(24),
            (None, 128..192) => written.max(16),
            (None, _) => written,
        };
        let address = octets.iter().take(4).fold(0, |address, &octet| address << 8 | u128::from(octet))
            << 32_u32.checked_sub(written)?;
        (prefix <= 32).then_some(Inet { address, width: 32, prefix })
    }

    pub(crate) fn write(self, ty: &Type, out: &mut Vec<u8>) {
        out.extend_from_slice(if is_cidr(ty) { format!("{self:#}") } else { self.to_string() }.as_bytes());
    }

    pub(crate) fn receive(ty: &Type, bytes: &[u8]) -> Result<Inet> {
        let [family, prefix, _, length, address @ ..] = bytes else { return Err(bad_binary()) };
        if usize::from(*length) != address.len() || ![(FAMILIES[0], 4), (FAMILIES[1], 16)].contains(&(*family, *length))
        {
            return Err(bad_binary());
        }
        let inet = Inet { prefix: (*prefix).into(), ..Inet::from_bytes(&bytes[3..]) };
        if inet.prefix > inet.width || (is_cidr(ty) && inet.network() != inet) { Err(bad_binary()) } else { Ok(inet) }
    }

    pub(crate) fn send(ty: &Type, stored: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&[
            FAMILIES[usize::from(stored.len() > 5)],
            stored[0],
            is_cidr(ty).into(),
            stored.len() as u8 - 1,
        ]);
        out.extend_from_slice(&stored[1..]);
    }
}

fn is_cidr(ty: &Type) -> bool {
    ty.base().oid() == oid::CIDR
}

/// A prefix that covers the whole address is shown only with `{:#}`.
impl fmt::Display for Inet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last_four = Ipv4Addr::from_bits(self.address as u32);
        match self.address {
            _ if self.width == 32 => write!(f, "{last_four}")?,
            0x1_0000..=0xffff_ffff => write!(f, "::{last_four}")?,
            address => write!(f, "{}", Ipv6Addr::from_bits(address))?,
        }
        if f.alternate() || self.prefix < self.width { write!(f, "/{}", self.prefix) } else { Ok(()) }
    }
}

/// Six bytes become eight by the EUI-64 rule.
pub fn widen_mac(mac: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&[&mac[..3], &[0xff, 0xfe], &mac[3..]].concat());
}

pub(crate) fn receive_mac(ty: &Type, mac: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match (mac.len(), ty.length()) {
        (6, 6) | (8, 8) => out.extend_from_slice(mac),
        (6, 8) => widen_mac(mac, out),
        _ => return Err(bad_binary()),
    }
    Ok(())
}

pub(crate) fn parse_mac(ty: &Type, text: &str, out: &mut Vec<u8>) -> Result<()> {
    let invalid = || invalid_input(ty.base(), text);
    let joint = text.chars().find(|c| ":-.".contains(*c)).unwrap_or(':');
    let groups: Vec<&str> = trim_space(text).split(joint).collect();
    let lengths: Vec<usize> = groups.iter().map(|group| group.len()).collect();
    match (&lengths[..], joint) {
        _ if ty.length() == 8 && lengths.iter().all(|&length| length > 0 && length % 2 == 0) => {}
        _ if ty.length() == 8 => return Err(invalid()),
        ([12], _) | ([6, 6], ':' | '-') | ([4, 4, 4], '.' | '-') => {}
        ([_, _, _, _, _, _], ':' | '-') => {
            for group in groups {
                let Ok(octet) = u8::try_from(u32::from_str_radix(group, 16).map_err(|_| invalid())?) else {
                    bail!(NUMERIC_VALUE_OUT_OF_RANGE, "invalid octet value in \"macaddr\" value: \"{text}\"");
                };
                out.push(octet);
            }
            return Ok(());
        }
        _ => return Err(invalid()),
    }
    receive_mac(ty, &hex::decode(groups.concat()).map_err(|_| invalid())?, out).map_err(|_| invalid())
}

pub(crate) fn write_mac(mac: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(mac.iter().map(|octet| format!("{octet:02x}")).collect::<Vec<_>>().join(":").as_bytes());
}
