//! The built-in types, with PostgreSQL's OIDs and properties.

use std::borrow::Cow;

use crate::sqltype::{Definition, Handle, Parts};
use crate::{Kind, Oid, Type};

/// The first argument if there are two, else the only one.
macro_rules! or_default {
    ($first:expr $(, $default:expr)?) => {
        $first
    };
}

macro_rules! builtin_types {
    ($(
        $id:ident = $oid:literal, $name:literal $(as $sql_name:literal)?, $kind:ident, $category:literal, $length:literal
        $(, preferred = $preferred:literal)? $(, parts = $parts:ident($($part:expr),+))? $(, [$array:ident = $array_oid:literal])?;
    )*) => {
        /// The OIDs of the built-in types, for use in patterns.
        pub mod oid {
            $(pub const $id: crate::Oid = $oid; $(pub const $array: crate::Oid = $array_oid;)?)*
        }

        impl Type {
            $(
                pub const $id: Type = {
                    static DEFINITION: Definition = Definition {
                        oid: $oid,
                        array_oid: or_default!($($array_oid,)? 0),
                        name: Cow::Borrowed($name),
                        sql_name: or_default!($(Some($sql_name),)? None),
                        kind: Kind::$kind,
                        category: $category,
                        is_preferred: or_default!($($preferred,)? false),
                        length: $length,
                        parts: or_default!($(Parts::$parts($($part),+),)? Parts::None),
                    };
                    Type(Handle::Builtin(&DEFINITION))
                };
                $(pub const $array: Type = {
                    static DEFINITION: Definition = array_of(Type::$id, $array_oid, concat!("_", $name));
                    Type(Handle::Builtin(&DEFINITION))
                };)?
            )*

            pub const BUILTINS: &[Type] = &[$(Type::$id, $(Type::$array,)?)*];

            pub fn builtin(oid: Oid) -> Option<Type> {
                match oid {
                    $($oid => Some(Type::$id), $($array_oid => Some(Type::$array),)?)*
                    _ => None,
                }
            }

            /// Finds a built-in type by its `pg_type.typname`.
            pub fn builtin_named(name: &str) -> Option<Type> {
                match name {
                    $($name => Some(Type::$id),)*
                    _ => Type::builtin_named(name.strip_prefix('_').filter(|rest| !rest.starts_with('_'))?)?.array(),
                }
            }
        }
    };
}

impl Type {
    /// The built-in type that stands for the one that the extension of this name defines.
    pub fn of_extension(name: &str) -> Option<Type> {
        [Type::CITEXT, Type::HSTORE].into_iter().find(|ty| ty.name() == name)
    }
}

const fn array_of(element: Type, oid: Oid, name: &'static str) -> Definition {
    Definition {
        oid,
        array_oid: 0,
        name: Cow::Borrowed(name),
        sql_name: None,
        kind: Kind::Array,
        category: b'A',
        is_preferred: false,
        length: -1,
        parts: Parts::Element(element),
    }
}

builtin_types! {
    BOOL = 16, "bool" as "boolean", Bool, b'B', 1, preferred = true, [BOOL_ARRAY = 1000];
    BYTEA = 17, "bytea", Bytea, b'U', -1, [BYTEA_ARRAY = 1001];
    CHAR = 18, "char" as "\"char\"", Char, b'Z', 1, [CHAR_ARRAY = 1002];
    NAME = 19, "name", Name, b'S', 64, [NAME_ARRAY = 1003];
    INT8 = 20, "int8" as "bigint", Int8, b'N', 8, [INT8_ARRAY = 1016];
    INT2 = 21, "int2" as "smallint", Int2, b'N', 2, [INT2_ARRAY = 1005];
    INT2VECTOR = 22, "int2vector", Array, b'A', -1, parts = Element(Type::INT2), [INT2VECTOR_ARRAY = 1006];
    INT4 = 23, "int4" as "integer", Int4, b'N', 4, [INT4_ARRAY = 1007];
    REGPROC = 24, "regproc", Reg, b'N', 4, [REGPROC_ARRAY = 1008];
    TEXT = 25, "text", Text, b'S', -1, preferred = true, [TEXT_ARRAY = 1009];
    OID = 26, "oid", Oid, b'N', 4, preferred = true, [OID_ARRAY = 1028];
    TID = 27, "tid", Tid, b'U', 6, [TID_ARRAY = 1010];
    XID = 28, "xid", Oid, b'U', 4, [XID_ARRAY = 1011];
    CID = 29, "cid", Oid, b'U', 4, [CID_ARRAY = 1012];
    OIDVECTOR = 30, "oidvector", Array, b'A', -1, parts = Element(Type::OID), [OIDVECTOR_ARRAY = 1013];
    JSON = 114, "json", Json, b'U', -1, [JSON_ARRAY = 199];
    XML = 142, "xml", Opaque, b'U', -1, [XML_ARRAY = 143];
    PG_NODE_TREE = 194, "pg_node_tree", Text, b'Z', -1;
    TABLE_AM_HANDLER = 269, "table_am_handler", Pseudo, b'P', 4;
    INDEX_AM_HANDLER = 325, "index_am_handler", Pseudo, b'P', 4;
    POINT = 600, "point", Geometric, b'G', 16, [POINT_ARRAY = 1017];
    LSEG = 601, "lseg", Geometric, b'G', 32, [LSEG_ARRAY = 1018];
    PATH = 602, "path", Geometric, b'G', -1, [PATH_ARRAY = 1019];
    BOX = 603, "box", Geometric, b'G', 32, [BOX_ARRAY = 1020];
    POLYGON = 604, "polygon", Geometric, b'G', -1, [POLYGON_ARRAY = 1027];
    LINE = 628, "line", Geometric, b'G', 24, [LINE_ARRAY = 629];
    CIDR = 650, "cidr", Inet, b'I', -1, [CIDR_ARRAY = 651];
    FLOAT4 = 700, "float4" as "real", Float4, b'N', 4, [FLOAT4_ARRAY = 1021];
    FLOAT8 = 701, "float8" as "double precision", Float8, b'N', 8, preferred = true, [FLOAT8_ARRAY = 1022];
    UNKNOWN = 705, "unknown", Unknown, b'X', -2;
    CIRCLE = 718, "circle", Geometric, b'G', 24, [CIRCLE_ARRAY = 719];
    MACADDR8 = 774, "macaddr8", MacAddr, b'U', 8, [MACADDR8_ARRAY = 775];
    MONEY = 790, "money", Money, b'N', 8, [MONEY_ARRAY = 791];
    MACADDR = 829, "macaddr", MacAddr, b'U', 6, [MACADDR_ARRAY = 1040];
    INET = 869, "inet", Inet, b'I', -1, preferred = true, [INET_ARRAY = 1041];
    ACLITEM = 1033, "aclitem", Opaque, b'U', 16, [ACLITEM_ARRAY = 1034];
    BPCHAR = 1042, "bpchar" as "character", Bpchar, b'S', -1, [BPCHAR_ARRAY = 1014];
    VARCHAR = 1043, "varchar" as "character varying", Varchar, b'S', -1, [VARCHAR_ARRAY = 1015];
    DATE = 1082, "date", Date, b'D', 4, [DATE_ARRAY = 1182];
    TIME = 1083, "time" as "time without time zone", Time, b'D', 8, [TIME_ARRAY = 1183];
    TIMESTAMP = 1114, "timestamp" as "timestamp without time zone", Timestamp, b'D', 8, [TIMESTAMP_ARRAY = 1115];
    TIMESTAMPTZ = 1184, "timestamptz" as "timestamp with time zone", TimestampTz, b'D', 8, preferred = true, [TIMESTAMPTZ_ARRAY = 1185];
    INTERVAL = 1186, "interval", Interval, b'T', 16, preferred = true, [INTERVAL_ARRAY = 1187];
    TIMETZ = 1266, "timetz" as "time with time zone", TimeTz, b'D', 12, [TIMETZ_ARRAY = 1270];
    BIT = 1560, "bit", Bit, b'V', -1, [BIT_ARRAY = 1561];
    VARBIT = 1562, "varbit" as "bit varying", Bit, b'V', -1, preferred = true, [VARBIT_ARRAY = 1563];
    NUMERIC = 1700, "numeric", Numeric, b'N', -1, [NUMERIC_ARRAY = 1231];
    REFCURSOR = 1790, "refcursor", Text, b'U', -1, [REFCURSOR_ARRAY = 2201];
    REGPROCEDURE = 2202, "regprocedure", Reg, b'N', 4, [REGPROCEDURE_ARRAY = 2207];
    REGOPER = 2203, "regoper", Reg, b'N', 4, [REGOPER_ARRAY = 2208];
    REGOPERATOR = 2204, "regoperator", Reg, b'N', 4, [REGOPERATOR_ARRAY = 2209];
    REGCLASS = 2205, "regclass", Reg, b'N', 4, [REGCLASS_ARRAY = 2210];
    REGTYPE = 2206, "regtype", Reg, b'N', 4, [REGTYPE_ARRAY = 2211];
    RECORD = 2249, "record", Record, b'P', -1, [RECORD_ARRAY = 2287];
    CSTRING = 2275, "cstring", Text, b'P', -2, [CSTRING_ARRAY = 1263];
    ANY = 2276, "any" as "\"any\"", Pseudo, b'P', 4;
    ANYARRAY = 2277, "anyarray", Pseudo, b'P', -1;
    VOID = 2278, "void", Void, b'P', 4;
    TRIGGER = 2279, "trigger", Pseudo, b'P', 4;
    LANGUAGE_HANDLER = 2280, "language_handler", Pseudo, b'P', 4;
    INTERNAL = 2281, "internal", Pseudo, b'P', 8;
    ANYELEMENT = 2283, "anyelement", Pseudo, b'P', 4;
    ANYNONARRAY = 2776, "anynonarray", Pseudo, b'P', 4;
    UUID = 2950, "uuid", Uuid, b'U', 16, [UUID_ARRAY = 2951];
    TXID_SNAPSHOT = 2970, "txid_snapshot", Opaque, b'U', -1, [TXID_SNAPSHOT_ARRAY = 2949];
    FDW_HANDLER = 3115, "fdw_handler", Pseudo, b'P', 4;
    PG_LSN = 3220, "pg_lsn", Lsn, b'U', 8, [PG_LSN_ARRAY = 3221];
    TSM_HANDLER = 3310, "tsm_handler", Pseudo, b'P', 4;
    ANYENUM = 3500, "anyenum", Pseudo, b'P', 4;
    TSVECTOR = 3614, "tsvector", TsVector, b'U', -1, [TSVECTOR_ARRAY = 3643];
    TSQUERY = 3615, "tsquery", TsQuery, b'U', -1, [TSQUERY_ARRAY = 3645];
    REGCONFIG = 3734, "regconfig", Reg, b'N', 4, [REGCONFIG_ARRAY = 3735];
    REGDICTIONARY = 3769, "regdictionary", Reg, b'N', 4, [REGDICTIONARY_ARRAY = 3770];
    JSONB = 3802, "jsonb", Jsonb, b'U', -1, [JSONB_ARRAY = 3807];
    ANYRANGE = 3831, "anyrange", Pseudo, b'P', -1;
    EVENT_TRIGGER = 3838, "event_trigger", Pseudo, b'P', 4;
    INT4RANGE = 3904, "int4range", Range, b'R', -1, parts = Subtype(Type::INT4, oid::INT4MULTIRANGE), [INT4RANGE_ARRAY = 3905];
    NUMRANGE = 3906, "numrange", Range, b'R', -1, parts = Subtype(Type::NUMERIC, oid::NUMMULTIRANGE), [NUMRANGE_ARRAY = 3907];
    TSRANGE = 3908, "tsrange", Range, b'R', -1, parts = Subtype(Type::TIMESTAMP, oid::TSMULTIRANGE), [TSRANGE_ARRAY = 3909];
    TSTZRANGE = 3910, "tstzrange", Range, b'R', -1, parts = Subtype(Type::TIMESTAMPTZ, oid::TSTZMULTIRANGE), [TSTZRANGE_ARRAY = 3911];
    DATERANGE = 3912, "daterange", Range, b'R', -1, parts = Subtype(Type::DATE, oid::DATEMULTIRANGE), [DATERANGE_ARRAY = 3913];
    INT8RANGE = 3926, "int8range", Range, b'R', -1, parts = Subtype(Type::INT8, oid::INT8MULTIRANGE), [INT8RANGE_ARRAY = 3927];
    JSONPATH = 4072, "jsonpath", JsonPath, b'U', -1, [JSONPATH_ARRAY = 4073];
    REGNAMESPACE = 4089, "regnamespace", Reg, b'N', 4, [REGNAMESPACE_ARRAY = 4090];
    REGROLE = 4096, "regrole", Reg, b'N', 4, [REGROLE_ARRAY = 4097];
    REGCOLLATION = 4191, "regcollation", Reg, b'N', 4, [REGCOLLATION_ARRAY = 4192];
    INT4MULTIRANGE = 4451, "int4multirange", Multirange, b'R', -1, parts = Range(Type::INT4RANGE), [INT4MULTIRANGE_ARRAY = 6150];
    NUMMULTIRANGE = 4532, "nummultirange", Multirange, b'R', -1, parts = Range(Type::NUMRANGE), [NUMMULTIRANGE_ARRAY = 6151];
    TSMULTIRANGE = 4533, "tsmultirange", Multirange, b'R', -1, parts = Range(Type::TSRANGE), [TSMULTIRANGE_ARRAY = 6152];
    TSTZMULTIRANGE = 4534, "tstzmultirange", Multirange, b'R', -1, parts = Range(Type::TSTZRANGE), [TSTZMULTIRANGE_ARRAY = 6153];
    DATEMULTIRANGE = 4535, "datemultirange", Multirange, b'R', -1, parts = Range(Type::DATERANGE), [DATEMULTIRANGE_ARRAY = 6155];
    INT8MULTIRANGE = 4536, "int8multirange", Multirange, b'R', -1, parts = Range(Type::INT8RANGE), [INT8MULTIRANGE_ARRAY = 6157];
    ANYMULTIRANGE = 4537, "anymultirange", Pseudo, b'P', -1;
    ANYCOMPATIBLEMULTIRANGE = 4538, "anycompatiblemultirange", Pseudo, b'P', -1;
    PG_SNAPSHOT = 5038, "pg_snapshot", Opaque, b'U', -1, [PG_SNAPSHOT_ARRAY = 5039];
    XID8 = 5069, "xid8", Lsn, b'U', 8, [XID8_ARRAY = 271];
    ANYCOMPATIBLE = 5077, "anycompatible", Pseudo, b'P', 4;
    ANYCOMPATIBLEARRAY = 5078, "anycompatiblearray", Pseudo, b'P', -1;
    ANYCOMPATIBLENONARRAY = 5079, "anycompatiblenonarray", Pseudo, b'P', 4;
    ANYCOMPATIBLERANGE = 5080, "anycompatiblerange", Pseudo, b'P', -1;
    // Extensions in PostgreSQL, where they have no fixed OIDs.
    CITEXT = 6990, "citext", Citext, b'S', -1, [CITEXT_ARRAY = 6991];
    HSTORE = 6992, "hstore", Hstore, b'U', -1, [HSTORE_ARRAY = 6993];
}
