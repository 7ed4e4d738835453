package postgres

// trigger is one that runs a post's function. Its name stands for its when and how.
type trigger struct{ table, name, when, how string }

func (t trigger) id() string { return t.name + " ON " + t.table }

// A subscription fires no trigger for a statement, and may come and go between two cycles.
// So a table without row triggers has one that only a subscription's worker sets off:
// that is a replica's session, and has no query.
const (
	subscribedSuffix = "_subscribed"
	subscribedWhen   = "AFTER INSERT OR UPDATE OR DELETE"
	subscribedHow    = "FOR EACH ROW WHEN (pg_catalog.current_query() IS NULL)"
)

// fires returns the sessions in which it does, as ENABLE names them.
func (t trigger) fires() string {
	if t.how == subscribedHow {
		return "REPLICA"
	}
	return "ALWAYS"
}

func (p post) triggers(found *survey) (triggers []trigger) {
	add := func(table, suffix, when, how string) {
		triggers = append(triggers, trigger{table, p.function + suffix, when, how})
	}
	if p.captured == nil {
		for _, table := range append(mapped(found.Members, func(m member) string { return m.Name }), found.Elders...) {
			add(table, "", "AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE", "")
		}
		for _, m := range found.Members {
			if m.Leaf {
				add(m.Name, subscribedSuffix, subscribedWhen, subscribedHow)
			}
		}
		return triggers
	}
	_, drawn := found.drawnKey(p.table)
	for _, m := range found.Members {
		if drawn != nil {
			add(m.Name, "_inserting", "BEFORE INSERT", "")
		}
		if !m.Leaf {
			add(m.Name, "_updating", "BEFORE UPDATE", "")
			add(m.Name, "_updated", "AFTER UPDATE", "")
			continue
		}
		add(m.Name, "_truncate", "BEFORE TRUNCATE", "")
		if p.perRow(found) {
			add(m.Name, "", "AFTER INSERT OR UPDATE OR DELETE", "FOR EACH ROW")
			continue
		}
		add(m.Name, "_insert", "AFTER INSERT", "REFERENCING NEW TABLE satchel_new")
		add(m.Name, "_update", "AFTER UPDATE", "REFERENCING OLD TABLE satchel_old NEW TABLE satchel_new")
		add(m.Name, "_delete", "AFTER DELETE", "REFERENCING OLD TABLE satchel_old")
		add(m.Name, subscribedSuffix, subscribedWhen, subscribedHow)
	}
	return triggers
}

func (p post) perRow(found *survey) bool {
	return found.PerRow || p.table.KeyUndeclared || found.logsVirtual(p.captured)
}
