CREATE TABLE region (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE route (driver TEXT PRIMARY KEY, region_id INTEGER NOT NULL REFERENCES region (id));
CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price INTEGER CONSTRAINT paid CHECK (price > 0), cost INTEGER);
CREATE TABLE owner (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE shop (
  id INTEGER PRIMARY KEY, region_id INTEGER NOT NULL REFERENCES region (id), owner_id INTEGER REFERENCES owner (id),
  name TEXT NOT NULL, town TEXT, phone TEXT, fax TEXT, credit INTEGER NOT NULL DEFAULT 1000, owed INTEGER NOT NULL DEFAULT 0,
  seen TEXT, closed INTEGER NOT NULL DEFAULT 0, CHECK (owed <= credit));
CREATE INDEX shop_region ON shop (region_id);
CREATE INDEX shop_open ON shop (lower(name), town DESC) WHERE closed = 0;
CREATE TABLE cover (driver TEXT NOT NULL, shop_id INTEGER NOT NULL, PRIMARY KEY (driver, shop_id));
CREATE TABLE ping (id BIGINT PRIMARY KEY, note TEXT);
CREATE TABLE visit (
  id SERIAL PRIMARY KEY, shop_id INTEGER NOT NULL REFERENCES shop (id) ON DELETE CASCADE ON UPDATE CASCADE, note TEXT,
  photo BYTEA, ping_id BIGINT REFERENCES ping (id) DEFERRABLE INITIALLY DEFERRED);
CREATE INDEX visit_shop ON visit (shop_id);
CREATE TABLE till (shop INTEGER NOT NULL, day INTEGER NOT NULL, cash INTEGER);
CREATE VIEW debtor AS SELECT id, owed FROM shop WHERE owed > 0;
INSERT INTO owner VALUES (1, 'Ames'), (2, 'Birch');
INSERT INTO item VALUES (1, 'bread', 3, 1), (2, 'milk', 2, 1);
