url: https://hub.example
node_sql: node.sql
lists:
  routes: SELECT driver, region_id FROM route
  covers: SELECT driver, shop_id FROM cover WHERE driver = :node
  everyone: SELECT name FROM satchel_nodes WHERE CAST(CURRENT_DATE AS TEXT) > '2000'
defaults:
  accept: all
  omit: [cost]
tables:
  region: {send: {list: everyone}, accept: none}
  item: {send: all, accept: none}
  owner: {send: {referenced_by: shop}, accept: none}
  shop:
    send:
      - {list: routes, by: region_id, where: closed = 0}
      - {list: covers, by: id, accept: [update]}
    readonly: [credit]
    merge: {owed: add, seen: max, phone: {sql: ":incoming"}}
    instead: {delete: "UPDATE shop SET closed = 1 WHERE id = :old.id"}
  visit: {send: {follow: shop}}
  ping: {send: upload-only, ids: {bits: 64, renumber: true}}
  till:
    send: {follow: shop}
    key: [shop, day]
    references: {shop: shop}
    check: cash >= 0
    on_reject: pause
  tariff:
    send: {param: band, by: band}
    accept: none
    as: rate
    rename: {label: title}
    compute: {twice: amount * 2}
  visits:
    query: SELECT shop_id, count(*) AS total FROM visit GROUP BY shop_id
    key: [shop_id]
    send: {follow: shop, by: shop_id}
requests:
  bill:
    args: [shop, amount]
    holds: {shop: shop}
    allow: SELECT 1 FROM route WHERE driver = :node
    sql: UPDATE shop SET owed = owed + :amount WHERE id = :shop RETURNING owed
  count_visits:
    at: node
    args: [shop]
    allow: SELECT 1
    sql: SELECT count(*) AS n FROM visit WHERE shop_id = :shop
