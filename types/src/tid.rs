//! `tid`, held as its block number above its 16 bits of offset.

use crate::Result;
use crate::io::{exactly, invalid_input};

pub(crate) fn parse(text: &str) -> Result<i64> {
    let number = |digits: &str| if digits.is_empty() { Some(0) } else { digits.trim_ascii_start().parse::<i64>().ok() };
    let read = || {
        let (block, offset) = text.split_once('(')?.1.split_once(')')?.0.split_once(',')?;
        let block = number(block).filter(|block| (i32::MIN.into()..=u32::MAX.into()).contains(block))? as u32;
        Some(i64::from(block) << 16 | i64::from(u16::try_from(number(offset)?).ok()?))
    };
    read().ok_or_else(|| invalid_input("tid", text))
}

pub(crate) fn write(tid: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(format!("({},{})", tid >> 16, tid as u16).as_bytes());
}

pub(crate) fn receive(bytes: &[u8]) -> Result<i64> {
    Ok(exactly::<6>(bytes)?.into_iter().fold(0, |tid, byte| tid << 8 | i64::from(byte)))
}
