"""Prints what asyncpg sees of the museum."""

import asyncio
import ipaddress
from decimal import Decimal

import asyncpg


async def read(db):
    for row in await db.fetch("SELECT * FROM exhibits WHERE state = ANY($1) ORDER BY id LIMIT $2", ["mint", "worn"], 5):
        print(row)
    print(await db.fetch('SELECT * FROM archive."Loans"'), await db.fetchrow("SELECT * FROM halls ORDER BY id"))
    statement = await db.prepare("SELECT size, tags FROM exhibits WHERE label = $1 AND price > $2 AND added < $3")
    print([it.name for it in statement.get_parameters()], [it.type.name for it in statement.get_attributes()])
    print(await db.fetchval("SELECT $1::extent", (Decimal("1.5"), None, "m")))
    print(await db.fetchval("SELECT $1::inet", ipaddress.ip_interface("10.1.2.3/8")))
    print(await db.fetchval("SELECT (1, 'a'::text, 2.5)"))
    async with db.transaction():
        print([row["n"] async for row in db.cursor("SELECT n FROM generate_series(1, 7) n", prefetch=3)])


async def write(db):
    print(await db.copy_records_to_table("notes", records=[("cy", "x", True)]))
    await db.executemany("UPDATE notes SET body = $1 WHERE author = $2", [("y", "cy"), ("z", "ann")])
    query = "SELECT * FROM ONLY notes ORDER BY author"
    print(await db.fetch(query))
    await db.execute("ALTER TABLE notes ADD seen int DEFAULT 3")
    print(await db.fetch(query))


async def cancel(db):
    sleep = "SELECT pg_sleep(600)"
    sleeper = asyncio.create_task(db.execute(sleep))
    watcher = await asyncpg.connect()
    while not await watcher.fetch("SELECT FROM pg_stat_activity WHERE query = $1 AND state = 'active'", sleep):
        await asyncio.sleep(0.05)
    await watcher.close()
    sleeper.cancel()
    await asyncio.wait([sleeper])
    print(sleeper.cancelled(), await db.fetchval("SELECT 1"))


async def main():
    async with asyncpg.create_pool(min_size=1, max_size=1) as pool:
        for step in (read, write, cancel):
            async with pool.acquire() as db:
                await step(db)


asyncio.run(main())
