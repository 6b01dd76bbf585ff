//! The TPC-H schema, rows and queries. The rows and the queries' templates come from the `tpchgen` crate.

use std::fmt::Display;
use std::io::Write;

use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};

use crate::Database;

/// The indexes are those without which PostgreSQL takes hours over the correlated queries.
pub const SCHEMA: &str = "
    CREATE TABLE region (r_regionkey int PRIMARY KEY, r_name char(25), r_comment varchar(152));
    CREATE TABLE nation (n_nationkey int PRIMARY KEY, n_name char(25), n_regionkey int, n_comment varchar(152));
    CREATE TABLE part (
        p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25), p_size int,
        p_container char(10), p_retailprice numeric(15,2), p_comment varchar(23));
    CREATE TABLE supplier (
        s_suppkey int PRIMARY KEY, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15),
        s_acctbal numeric(15,2), s_comment varchar(101));
    CREATE TABLE partsupp (
        ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost numeric(15,2), ps_comment varchar(199),
        PRIMARY KEY (ps_partkey, ps_suppkey));
    CREATE TABLE customer (
        c_custkey int PRIMARY KEY, c_name varchar(25), c_address varchar(40), c_nationkey int, c_phone char(15),
        c_acctbal numeric(15,2), c_mktsegment char(10), c_comment varchar(117));
    CREATE TABLE orders (
        o_orderkey bigint PRIMARY KEY, o_custkey int, o_orderstatus char(1), o_totalprice numeric(15,2), o_orderdate date,
        o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79));
    CREATE TABLE lineitem (
        l_orderkey bigint, l_partkey int, l_suppkey int, l_linenumber int, l_quantity numeric(15,2),
        l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2), l_returnflag char(1),
        l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25),
        l_shipmode char(10), l_comment varchar(44), PRIMARY KEY (l_orderkey, l_linenumber));
    CREATE INDEX ON lineitem (l_partkey, l_suppkey);
    CREATE INDEX ON orders (o_custkey)";

/// For each query, the validation parameters of the specification, and the number of rows that it asks for.
const PARAMETERS: [(&str, Option<u32>); 22] = [
    ("90", None),
    ("15,BRASS,EUROPE", Some(100)),
    ("BUILDING,1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA,1994-01-01", None),
    ("1994-01-01,0.06,24", None),
    ("FRANCE,GERMANY", None),
    ("BRAZIL,AMERICA,ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY,0.0001", None),
    ("MAIL,SHIP,1994-01-01", None),
    ("special,requests", None),
    ("1995-09-01", None),
    ("1996-01-01", None),
    ("Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9", None),
    ("Brand#23,MED BOX", None),
    ("300", Some(100)),
    ("Brand#12,Brand#23,Brand#34,1,10,20", None),
    ("forest,1994-01-01,CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13,31,23,29,30,18,17", None),
];

/// Gives each table's name and its rows, with `|` between the fields.
pub fn generate(scale: f64, take: &mut dyn FnMut(&str, &mut dyn Iterator<Item = String>)) {
    fn lines(rows: impl Iterator<Item = impl Display>) -> impl Iterator<Item = String> {
        rows.map(|row| row.to_string().trim_end_matches('|').into())
    }
    take("region", &mut lines(RegionGenerator::new(scale, 1, 1).iter()));
    take("nation", &mut lines(NationGenerator::new(scale, 1, 1).iter()));
    take("part", &mut lines(PartGenerator::new(scale, 1, 1).iter()));
    take("supplier", &mut lines(SupplierGenerator::new(scale, 1, 1).iter()));
    take("partsupp", &mut lines(PartSuppGenerator::new(scale, 1, 1).iter()));
    take("customer", &mut lines(CustomerGenerator::new(scale, 1, 1).iter()));
    take("orders", &mut lines(OrderGenerator::new(scale, 1, 1).iter()));
    take("lineitem", &mut lines(LineItemGenerator::new(scale, 1, 1).iter()));
}

pub fn fill(database: &Database, scale: f64) {
    let mut client = database.client();
    generate(scale, &mut |table, lines| {
        let mut writer = client.copy_in(&format!("COPY {table} FROM STDIN (DELIMITER '|')")).unwrap();
        lines.for_each(|line| writeln!(writer, "{line}").unwrap());
        writer.finish().unwrap();
    });
}

/// The 22 queries, each a single SELECT.
pub fn queries() -> impl Iterator<Item = String> {
    (1..).zip(PARAMETERS).map(|(number, (parameters, limit))| {
        let mut sql = tpchgen::q_and_a::queries::query(number).unwrap().replace("day (3)", "day").replace(":s", "");
        for (index, value) in parameters.split(',').enumerate().collect::<Vec<_>>().into_iter().rev() {
            sql = sql.replace(&format!(":{}", index + 1), value);
        }
        let select = match sql.split(';').collect::<Vec<_>>()[..] {
            [view, select, _drop, _] => {
                let (heading, query) = view.trim().trim_start_matches("create view").split_once(" as").unwrap();
                format!("with {heading} as ({query}) {select}")
            }
            _ => sql.replace(';', ""),
        };
        limit.map_or(select.clone(), |limit| format!("{select} limit {limit}"))
    })
}
