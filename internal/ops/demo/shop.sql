-- A chain of coffee shops. Nothing here knows of Satchel.
CREATE TABLE coffee (
  id          INTEGER PRIMARY KEY,
  name        TEXT NOT NULL UNIQUE,
  price_cents INTEGER NOT NULL,
  bags        INTEGER NOT NULL
);
CREATE TABLE customer (
  id          INTEGER PRIMARY KEY,
  name        TEXT NOT NULL,
  owed_cents  INTEGER NOT NULL,
  limit_cents INTEGER NOT NULL
);
CREATE TABLE sale (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  coffee_id   INTEGER NOT NULL REFERENCES coffee (id),
  customer_id INTEGER REFERENCES customer (id),
  bags        INTEGER NOT NULL
);

INSERT INTO coffee VALUES (1, 'House Blend', 1850, 100);
INSERT INTO customer VALUES (1, 'The Blue Kettle', 0, 20000);
