"""Prints what SQLAlchemy's reflection and pandas see of the museum."""

import warnings

import pandas as pd
import sqlalchemy as sa

warnings.filterwarnings("ignore", "Did not recognize type")
engine = sa.create_engine("postgresql+psycopg://", pool_pre_ping=True)
inspector = sa.inspect(engine)
for schema in (None, "archive"):
    for kind in ("table", "view", "materialized_view", "sequence"):
        print(sorted(getattr(inspector, f"get_{kind}_names")(schema=schema)))
    parts = "columns pk_constraint foreign_keys indexes unique_constraints check_constraints table_comment"
    for part in parts.split():
        found = getattr(inspector, f"get_multi_{part}")(schema=schema, kind=sa.engine.ObjectKind.ANY)
        for name in sorted(found):
            print(part, name, found[name])
print(inspector.get_enums(), inspector.get_domains(), inspector.get_view_definition("hall_summary"))

metadata = sa.MetaData()
metadata.reflect(engine)
halls = metadata.tables["halls"]
with engine.begin() as db:
    print(db.execute(halls.insert().returning(halls.c.id, halls.c.floor), [{"name": "a"}, {"name": "b"}]).all())

frame = pd.DataFrame({"n": [1, 2], "x": [0.5, None], "at": pd.to_datetime(["2030-01-01", "2030-06-01"])})
for _ in range(2):
    frame.to_sql("readings", engine, if_exists="replace")
print(pd.read_sql("readings", engine).to_csv())
print(pd.read_sql("SELECT * FROM hall_summary ORDER BY hall", engine).to_csv())
