-- A coffee roaster that sells to cafés. Nothing here knows of Satchel.
CREATE TABLE coffee (
  id          INTEGER PRIMARY KEY,
  name        TEXT NOT NULL UNIQUE,
  price_cents INTEGER NOT NULL,
  cost_cents  INTEGER NOT NULL
);
CREATE TABLE account (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  name       TEXT NOT NULL,
  rep        TEXT NOT NULL,
  phone      TEXT NOT NULL,
  owed_cents INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX account_rep ON account (rep);
CREATE TABLE visit (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  account_id INTEGER NOT NULL REFERENCES account (id) ON DELETE CASCADE,
  day        TEXT NOT NULL,
  notes      TEXT NOT NULL
);
CREATE INDEX visit_account ON visit (account_id);
CREATE TABLE purchase (
  id        INTEGER PRIMARY KEY AUTOINCREMENT,
  visit_id  INTEGER NOT NULL REFERENCES visit (id) ON DELETE CASCADE,
  coffee_id INTEGER NOT NULL REFERENCES coffee (id),
  kilos     INTEGER NOT NULL,
  discount  INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX purchase_visit ON purchase (visit_id);

INSERT INTO coffee VALUES
  (1, 'House Blend', 1850, 1010), (2, 'Night Ferry', 2100, 1190), (3, 'Highland Washed', 2650, 1580),
  (4, 'Slow Sunday', 2300, 1320), (5, 'Decaf', 2200, 1400);

WITH
  colour (n, word) AS (VALUES (0, 'Blue'), (1, 'Copper'), (2, 'Little'), (3, 'Old'), (4, 'Salty'),
    (5, 'Early'), (6, 'Green'), (7, 'Wandering'), (8, 'Quiet'), (9, 'Lucky')),
  thing (n, word) AS (VALUES (0, 'Kettle'), (1, 'Heron'), (2, 'Lantern'), (3, 'Anchor'), (4, 'Fig'), (5, 'Bicycle'),
    (6, 'Otter'), (7, 'Spoon'), (8, 'Pier'), (9, 'Magpie'), (10, 'Oven'), (11, 'Compass'))
INSERT INTO account (id, name, rep, phone)
SELECT 1 + colour.n * 12 + thing.n, 'The ' || colour.word || ' ' || thing.word,
  CASE thing.n % 3 WHEN 0 THEN 'north' WHEN 1 THEN 'south' ELSE 'west' END,
  printf('555-01%02d', (colour.n * 12 + thing.n) % 100)
FROM colour, thing;

WITH week (n) AS (VALUES (1), (2), (3), (4), (5), (6))
INSERT INTO visit (account_id, day, notes)
SELECT id, date('now', (-14 * n) || ' days'), 'Regular round' FROM account, week ORDER BY n DESC, id;

INSERT INTO purchase (visit_id, coffee_id, kilos)
SELECT id, 1 + id % 5, 2 + id % 9 FROM visit WHERE id % 7 > 0;
