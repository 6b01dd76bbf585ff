// Prints what node-postgres sees of the museum.
const { Client } = require("pg");
const Cursor = require("pg-cursor");

const show = (value) => console.log(JSON.stringify(value));

async function main() {
  const db = new Client({ statement_timeout: 600000 });
  await db.connect();
  show((await db.query("SELECT * FROM exhibits WHERE id = ANY($1) ORDER BY id", [[10, 11]])).rows);
  const values = [Buffer.from([0, 255]), new Date(0), { a: [1] }, null];
  show((await db.query("SELECT $1::bytea AS a, $2::timestamptz AS b, $3::jsonb AS c, $4::int AS d", values)).rows);
  for (const id of [1, 2]) {
    show((await db.query({ name: "hall", text: "SELECT * FROM halls WHERE id = $1", values: [id] })).rows);
  }
  const results = await db.query("BEGIN; DELETE FROM notes; SHOW statement_timeout; ROLLBACK");
  show(results.map((result) => [result.command, result.rowCount, result.rows]));
  const cursor = db.query(new Cursor("SELECT generate_series(1, $1::int) AS n", [5]));
  show([await cursor.read(2), await cursor.read(2)]);
  await cursor.close();
  for (const sql of ["SELECT nothing FROM halls", "INSERT INTO halls (name, floor) VALUES ('x', 9)"]) {
    await db.query(sql).catch((error) => show([error.code, error.message, error.position, error.constraint]));
  }
  await db.end();
}

main();
