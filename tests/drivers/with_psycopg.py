"""Prints what psycopg 3 sees of the museum."""

import datetime as dt
import uuid
from decimal import Decimal

import psycopg
from psycopg.types import TypeInfo
from psycopg.types.composite import CompositeInfo, register_composite
from psycopg.types.enum import EnumInfo
from psycopg.types.json import Jsonb
from psycopg.types.range import Range

VALUES = [
    True,
    1001,
    2**40,
    1.5,
    Decimal("-12345678901234567890.000120"),
    "ünï",
    b"\x00\xff",
    dt.date(2030, 1, 2),
    dt.datetime(2030, 1, 2, 3, 4, 5, 6, tzinfo=dt.UTC),
    dt.time(23, 59),
    dt.timedelta(days=-1, seconds=5),
    uuid.UUID(int=7),
    [[1, None], [3, 4]],
    Jsonb({"a": [1, None]}),
    Range(dt.date(2030, 1, 1), None),
]

with psycopg.connect() as db:
    for binary in (False, True):
        cursor = db.cursor(binary=binary)
        for value in VALUES:
            print(cursor.execute("SELECT %s", [value]).fetchone(), cursor.description[0].type_code)

    print(TypeInfo.fetch(db, "nothing"), EnumInfo.fetch(db, "wear").labels)
    register_composite(CompositeInfo.fetch(db, "extent"), db)
    for _ in range(7):
        cursor = db.execute("SELECT * FROM exhibits WHERE id = %s AND state = %s", [10, "worn"])
        print(cursor.fetchall())
    print([(c.name, c.display_size, c.precision, c.scale) for c in cursor.description])

    cursor.executemany("INSERT INTO halls (name) VALUES (%s) RETURNING id", [["a"], ["b"]], returning=True)
    print([cursor.fetchone() for _ in cursor.results()])
    try:
        with db.transaction():
            db.execute("INSERT INTO halls (name) VALUES ('Maps')")
    except psycopg.errors.UniqueViolation as error:
        found = error.diag
        print(found.message_detail, found.schema_name, found.table_name, found.constraint_name)

    with db.cursor("walk", scrollable=True) as cursor:
        cursor.execute("SELECT n FROM generate_series(1, %s) n", [10])
        print(cursor.fetchmany(4), cursor.scroll(-2), cursor.fetchall())

    with db.cursor().copy("COPY notes (author, pinned) FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["text", "bool"])
        copy.write_row(["cy", True])
    with db.cursor().copy("COPY (SELECT * FROM notes ORDER BY author) TO STDOUT") as copy:
        print(list(copy.rows()))

    with db.pipeline():
        cursors = [db.execute("SELECT %s * 2", [n]) for n in range(3)]
    print([cursor.fetchone() for cursor in cursors])
    db.rollback()

    db.execute("LISTEN door")
    db.commit()
    with psycopg.connect(autocommit=True) as other:
        other.execute("SELECT pg_notify('door', %s)", ["open"])
    print([(note.channel, note.payload) for note in db.notifies(stop_after=1)])
