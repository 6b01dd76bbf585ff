//! The character encodings that clients and files may use. Text is UTF-8 everywhere inside.

use std::borrow::Cow;

use encoding_rs as whatwg;

use crate::{Error, Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static Definition);

#[derive(Debug, PartialEq, Eq)]
struct Definition {
    /// PostgreSQL's number and name.
    id: i32,
    name: &'static str,
    aliases: &'static [&'static str],
    codec: Codec,
}

#[derive(Debug, PartialEq, Eq)]
enum Codec {
    Utf8,
    /// An ISO 8859 part that the library has only as Windows' superset: bytes 0x80 to 0x9f are control characters.
    WithControls(&'static whatwg::Encoding),
    Library(&'static whatwg::Encoding),
}

const fn define(id: i32, name: &'static str, aliases: &'static [&'static str], codec: Codec) -> Definition {
    Definition { id, name, aliases, codec }
}

static ENCODINGS: [Definition; 33] = {
    use Codec::{Library, Utf8, WithControls};
    [
        define(6, "UTF8", &["unicode"], Utf8),
        define(0, "SQL_ASCII", &[], Utf8),
        define(1, "EUC_JP", &[], Library(&whatwg::EUC_JP_INIT)),
        define(3, "EUC_KR", &[], Library(&whatwg::EUC_KR_INIT)),
        define(8, "LATIN1", &["iso88591"], WithControls(&whatwg::WINDOWS_1252_INIT)),
        define(9, "LATIN2", &["iso88592"], Library(&whatwg::ISO_8859_2_INIT)),
        define(10, "LATIN3", &["iso88593"], Library(&whatwg::ISO_8859_3_INIT)),
        define(11, "LATIN4", &["iso88594"], Library(&whatwg::ISO_8859_4_INIT)),
        define(12, "LATIN5", &["iso88599"], WithControls(&whatwg::WINDOWS_1254_INIT)),
        define(13, "LATIN6", &["iso885910"], Library(&whatwg::ISO_8859_10_INIT)),
        define(14, "LATIN7", &["iso885913"], Library(&whatwg::ISO_8859_13_INIT)),
        define(15, "LATIN8", &["iso885914"], Library(&whatwg::ISO_8859_14_INIT)),
        define(16, "LATIN9", &["iso885915"], Library(&whatwg::ISO_8859_15_INIT)),
        define(17, "LATIN10", &["iso885916"], Library(&whatwg::ISO_8859_16_INIT)),
        define(18, "WIN1256", &["windows1256"], Library(&whatwg::WINDOWS_1256_INIT)),
        define(
            19,
            "WIN1258",
            &["windows1258", "abc", "tcvn", "tcvn5712", "vscii"],
            Library(&whatwg::WINDOWS_1258_INIT),
        ),
        define(20, "WIN866", &["windows866", "alt"], Library(&whatwg::IBM866_INIT)),
        define(21, "WIN874", &["windows874"], Library(&whatwg::WINDOWS_874_INIT)),
        define(22, "KOI8R", &["koi8"], Library(&whatwg::KOI8_R_INIT)),
        define(23, "WIN1251", &["windows1251", "win"], Library(&whatwg::WINDOWS_1251_INIT)),
        define(24, "WIN1252", &["windows1252"], Library(&whatwg::WINDOWS_1252_INIT)),
        define(25, "ISO_8859_5", &[], Library(&whatwg::ISO_8859_5_INIT)),
        define(26, "ISO_8859_6", &[], Library(&whatwg::ISO_8859_6_INIT)),
        define(27, "ISO_8859_7", &[], Library(&whatwg::ISO_8859_7_INIT)),
        define(28, "ISO_8859_8", &[], Library(&whatwg::ISO_8859_8_INIT)),
        define(29, "WIN1250", &["windows1250"], Library(&whatwg::WINDOWS_1250_INIT)),
        define(30, "WIN1253", &["windows1253"], Library(&whatwg::WINDOWS_1253_INIT)),
        define(31, "WIN1254", &["windows1254"], Library(&whatwg::WINDOWS_1254_INIT)),
        define(32, "WIN1255", &["windows1255"], Library(&whatwg::WINDOWS_1255_INIT)),
        define(33, "WIN1257", &["windows1257"], Library(&whatwg::WINDOWS_1257_INIT)),
        define(35, "SJIS", &["shiftjis", "mskanji", "win932", "windows932"], Library(&whatwg::SHIFT_JIS_INIT)),
        define(36, "BIG5", &["win950", "windows950"], Library(&whatwg::BIG5_INIT)),
        define(37, "GBK", &["win936", "windows936"], Library(&whatwg::GBK_INIT)),
    ]
};

const UNBUILT: [(i32, &str); 9] = [
    (2, "EUC_CN"),
    (4, "EUC_TW"),
    (5, "EUC_JIS_2004"),
    (7, "MULE_INTERNAL"),
    (34, "KOI8U"),
    (38, "UHC"),
    (39, "GB18030"),
    (40, "JOHAB"),
    (41, "SHIFT_JIS_2004"),
];

const CONTROLS: std::ops::Range<u32> = 0x80..0xa0;

impl Default for Encoding {
    fn default() -> Self {
        Encoding::UTF8
    }
}

impl Encoding {
    pub const UTF8: Encoding = Encoding(&ENCODINGS[0]);

    /// Case and punctuation do not matter: `'utf-8'` is `UTF8`.
    pub fn named(name: &str) -> Option<Encoding> {
        let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
        let name = plain(name);
        ENCODINGS.iter().find(|known| plain(known.name) == name || known.aliases.contains(&&*name)).map(Encoding)
    }

    /// The name of any of PostgreSQL's encodings, also one that cannot be used here.
    pub fn name_of_id(id: i32) -> Option<&'static str> {
        let mut all = ENCODINGS.iter().map(|known| (known.id, known.name)).chain(UNBUILT);
        all.find(|known| known.0 == id).map(|known| known.1)
    }

    pub fn id(self) -> i32 {
        self.0.id
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Whether text passes unchanged.
    #[inline]
    pub fn is_utf8(self) -> bool {
        matches!(self.0.codec, Codec::Utf8)
    }

    /// Text cannot hold a zero byte, so one is an error here.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        if memchr::memchr(0, bytes).is_some() {
            return Err(self.invalid(&[0]));
        }
        match self.0.codec {
            Codec::Utf8 => std::str::from_utf8(bytes).map(Cow::Borrowed).map_err(|cause| {
                let rest = &bytes[cause.valid_up_to()..];
                let length = if (0xc0..0xf8).contains(&rest[0]) { rest[0].leading_ones() as usize } else { 1 };
                self.invalid(&rest[..length.min(rest.len())])
            }),
            Codec::WithControls(codec) => {
                let text = codec.decode_without_bom_handling(bytes).0;
                let control =
                    |(character, &byte)| if CONTROLS.contains(&u32::from(byte)) { char::from(byte) } else { character };
                Ok(text.chars().zip(bytes).map(control).collect())
            }
            Codec::Library(codec) => {
                let name = self.name();
                let text = codec.decode_without_bom_handling_and_without_replacement(bytes);
                let text = text.ok_or_else(|| {
                    error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"{name}\"")
                })?;
                // The library reads the bytes that a Windows code page leaves unassigned as control characters.
                let unassigned = || text.chars().map(u32::from).find(|character| CONTROLS.contains(character));
                match codec.name().starts_with("windows-").then(unassigned).flatten() {
                    Some(byte) => Err(error!(
                        UNTRANSLATABLE_CHARACTER,
                        "character with byte sequence {byte:#04x} in encoding \"{name}\" has no equivalent in encoding \"UTF8\""
                    )),
                    None => Ok(text),
                }
            }
        }
    }

    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>> {
        self.encode_or(text, |character| {
            let bytes = hex_bytes(character.encode_utf8(&mut [0; 4]).as_bytes());
            let name = self.name();
            Err(error!(
                UNTRANSLATABLE_CHARACTER,
                "character with byte sequence {bytes} in encoding \"UTF8\" has no equivalent in encoding \"{name}\""
            ))
        })
    }

    /// Writes `?` for each character that the encoding lacks.
    pub fn encode_lossy(self, text: &str) -> Cow<'_, [u8]> {
        self.encode_or(text, |_| Ok(b'?')).unwrap_or_default()
    }

    fn encode_or(self, text: &str, substitute: impl Fn(char) -> Result<u8>) -> Result<Cow<'_, [u8]>> {
        let (codec, has_controls) = match self.0.codec {
            Codec::WithControls(codec) if !text.is_ascii() => (codec, true),
            Codec::Library(codec) if !text.is_ascii() => (codec, false),
            _ => return Ok(Cow::Borrowed(text.as_bytes())),
        };
        let mut out = Vec::with_capacity(text.len());
        for character in text.chars() {
            let mut buffer = [0; 4];
            match codec.encode(character.encode_utf8(&mut buffer)) {
                _ if has_controls && CONTROLS.contains(&character.into()) => out.push(character as u8),
                (bytes, _, false) if !(has_controls && CONTROLS.contains(&bytes[0].into())) => out.extend(&*bytes),
                _ => out.push(substitute(character)?),
            }
        }
        Ok(Cow::Owned(out))
    }

    fn invalid(self, bytes: &[u8]) -> Error {
        let (name, bytes) = (self.name(), hex_bytes(bytes));
        error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"{name}\": {bytes}")
    }
}

fn hex_bytes(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("0x{byte:02x}")).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latin1_is_not_windows_1252() {
        let (latin1, windows) = (Encoding::named("ISO-8859-1").unwrap(), Encoding::named("win1252").unwrap());
        assert_eq!(latin1.decode(b"\x80\xe9").unwrap(), "\u{80}é");
        assert_eq!(windows.decode(b"\x80\xe9").unwrap(), "€é");
        assert_eq!(&*latin1.encode("\u{80}é").unwrap(), b"\x80\xe9");
        assert!(latin1.encode("€").is_err());
        assert_eq!(&*latin1.encode_lossy("€5"), b"?5");
    }

    #[test]
    fn bad_utf8_is_named() {
        let error = Encoding::UTF8.decode(b"caf\xe9 au").unwrap_err();
        assert_eq!(error.message, "invalid byte sequence for encoding \"UTF8\": 0xe9 0x20 0x61");
    }
}
