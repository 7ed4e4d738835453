# Who gets what. After an edit, run `satchel hub setup`.
database: hq.db

tables:
  coffee:
    send: all
    accept: none        # only head office changes prices
    omit: [cost_cents]  # and what coffee costs never leaves it
  account:
    send: {param: name, by: rep}  # to the node whose name is in the column rep
    merge: {owed_cents: add}      # two changes to a balance both count
  visit:
    send: {follow: account}
  purchase:
    send: {follow: visit}
    check: discount <= 20

requests:
  hand_over:
    args: [account, to]
    holds: {account: account}
    allow: SELECT 1 FROM satchel_nodes WHERE name = :to
    sql: UPDATE account SET rep = :to WHERE id = :account
