# Head office's rules. The shop has none of its own, and passes these on.
database: hq.db

defaults:
  ids: {bits: 64, rising: true}

tables:
  coffee:
    send: all
    accept: [update]
    merge: {bags: add}  # sales at two tills both count
  customer:
    send: all
    accept: [update]
    merge: {owed_cents: add}
    check: owed_cents <= limit_cents
  sale:
    send: all
