package fleettest

import "testing"

// ShopSchema is a small delivery business, valid on both engines. Region N has
// shops 10N+1 and 10N+2; each shop has visit 10×shop with line 100×shop.
const ShopSchema = `
CREATE TABLE region (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE route (
  driver TEXT NOT NULL, region_id INTEGER NOT NULL REFERENCES region (id), PRIMARY KEY (driver, region_id));
CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price INTEGER NOT NULL CHECK (price > 0), cost INTEGER);
CREATE TABLE shop (
  id INTEGER PRIMARY KEY, region_id INTEGER NOT NULL REFERENCES region (id), name TEXT NOT NULL, town TEXT, phone TEXT,
  credit INTEGER NOT NULL DEFAULT 1000, owed INTEGER NOT NULL DEFAULT 0, seen TEXT, CHECK (owed <= credit));
CREATE INDEX shop_region ON shop (region_id);
CREATE TABLE cover (
  driver TEXT NOT NULL, shop_id INTEGER NOT NULL REFERENCES shop (id) ON DELETE CASCADE,
  PRIMARY KEY (driver, shop_id));
CREATE TABLE visit (id INTEGER PRIMARY KEY, shop_id INTEGER NOT NULL REFERENCES shop (id) ON DELETE CASCADE, note TEXT);
CREATE INDEX visit_shop ON visit (shop_id);
CREATE TABLE line (
  id INTEGER PRIMARY KEY, visit_id INTEGER NOT NULL REFERENCES visit (id) ON DELETE CASCADE,
  item_id INTEGER NOT NULL REFERENCES item (id), quantity INTEGER NOT NULL);
CREATE INDEX line_visit ON line (visit_id);
INSERT INTO region VALUES (1, 'north'), (2, 'south'), (3, 'east');
INSERT INTO route VALUES ('a', 1), ('b', 2), ('c', 3);
INSERT INTO item VALUES (1, 'bread', 3, 1), (2, 'milk', 2, 1), (3, 'eggs', 5, 2);
INSERT INTO shop (id, region_id, name, town)
  SELECT 10 * r.id + i.id, r.id, 'shop ' || (10 * r.id + i.id), 'town' FROM region r, item i WHERE i.id < 3;
INSERT INTO visit SELECT 10 * id, id, 'first' FROM shop;
INSERT INTO line SELECT 10 * id, id, 1, 1 FROM visit`

// ShopRules give a driver the shops of the regions on the route, and those
// covered for another driver. They end with `tables`.
const ShopRules = `
lists:
  routes: SELECT driver, region_id FROM route
  covers: SELECT driver, shop_id FROM cover
tables:
  region: {send: all, accept: none}
  item: {send: all, accept: none, omit: [cost]}
  shop:
    send:
      - {list: routes, by: region_id}
      - {list: covers, by: id}
    merge: {owed: add, seen: max}
  visit: {send: {follow: shop}}
  line: {send: {follow: visit}}
`

// Shops returns a fleet of ShopSchema with the nodes a, b and c. script runs at
// the hub before it is set up.
func Shops(t testing.TB, engine Engine, script, rules string) *Fleet {
	t.Helper()
	f := New(t, engine, ShopSchema+";\n"+script, rules)
	f.Names = []string{"a", "b", "c"}
	_, err := f.Hub.Nodes.Add(t.Context(), f.Dir, nil, f.Names...)
	f.Must(err)
	return f
}

// Converged fails the test unless the named nodes, or all, hold exactly what
// ShopRules give them.
func (f *Fleet) Converged(names ...string) {
	f.T.Helper()
	const held = `(SELECT id FROM shop WHERE region_id IN (SELECT region_id FROM route WHERE driver = :node)
		UNION SELECT shop_id FROM cover WHERE driver = :node)`
	if len(names) == 0 {
		names = f.Names
	}
	for _, name := range names {
		f.Same(name, "region", "SELECT * FROM region")
		f.Same(name, "item", "SELECT id, name, price FROM item")
		f.Same(name, "shop", "SELECT * FROM shop WHERE id IN "+held)
		f.Same(name, "visit", "SELECT * FROM visit WHERE shop_id IN "+held)
		f.Same(name, "line", "SELECT * FROM line WHERE visit_id IN (SELECT id FROM visit WHERE shop_id IN "+held+")")
	}
}
