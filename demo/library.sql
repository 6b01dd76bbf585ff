-- The publisher's database in scripts/demo: a lending library.
CREATE TYPE genre AS ENUM ('fiction', 'history', 'science', 'travel');

CREATE TABLE books (
    id    serial PRIMARY KEY,
    title text NOT NULL,
    genre genre NOT NULL,
    price numeric(6,2) NOT NULL,
    tags  text[] NOT NULL DEFAULT '{}'
);

CREATE TABLE loans (
    id      bigserial PRIMARY KEY,
    book_id int NOT NULL REFERENCES books,
    card    int NOT NULL,
    lent_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON loans (book_id);

INSERT INTO books (title, genre, price, tags)
SELECT 'The ' || adjective || ' ' || noun,
       (enum_range(NULL::genre))[1 + length(adjective || noun) % 4],
       4.5 + length(adjective) * length(noun) * 0.45,
       ARRAY[lower(noun)]
FROM unnest(ARRAY['Quiet', 'Last', 'Northern', 'Hidden', 'Second']) AS adjective,
     unnest(ARRAY['Harbour', 'Orchard', 'Atlas', 'Bridge', 'Observatory', 'Map']) AS noun;

INSERT INTO loans (book_id, card, lent_at)
SELECT 1 + floor(random() * 30), floor(random() * 5000), now() - n * interval '1 minute'
FROM generate_series(100000, 1, -1) AS n;

CREATE PUBLICATION library FOR ALL TABLES;
