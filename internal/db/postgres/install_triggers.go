package postgres

import (
	"fmt"
	"maps"
	"slices"
)

// trigger is one that runs a tracked table's function. Its name stands for its when and how.
// installDigest prints the fields, so their order is part of what is stored.
type trigger struct {
	table, name string
	// when and how are the clauses of CREATE TRIGGER before and after the table.
	when, how string
}

// id names the trigger as DROP TRIGGER does.
func (t trigger) id() string { return t.name + " ON " + t.table }

// A subscription fires no trigger for a statement, and may come and go between two cycles.
// So a table without row triggers has one that only a subscription's worker sets off:
// that is a replica's session, and has no query.
const (
	subscribedSuffix = "_subscribed"
	subscribedWhen   = "AFTER INSERT OR UPDATE OR DELETE"
	subscribedHow    = "FOR EACH ROW WHEN (pg_catalog.current_query() IS NULL)"
)

// fires returns the sessions in which the trigger fires, as ENABLE names them.
func (t trigger) fires() string {
	if t.how == subscribedHow {
		return "REPLICA"
	}
	return "ALWAYS"
}

// triggers returns the triggers that the table needs in the given state.
func (t trackedTable) triggers(state *tableState) []trigger {
	if t.captured == nil {
		return t.watchTriggers(state)
	}
	return t.captureTriggers(state)
}

func (t trackedTable) watchTriggers(state *tableState) (triggers []trigger) {
	members := mapped(state.Members, func(m memberTable) string { return m.Name })
	for _, table := range slices.Concat(members, state.Ancestors) {
		triggers = append(triggers, trigger{table, t.function, "AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE", ""})
	}
	for _, m := range state.Members {
		if m.Leaf {
			triggers = append(triggers, trigger{m.Name, t.function + subscribedSuffix, subscribedWhen, subscribedHow})
		}
	}
	return triggers
}

func (t trackedTable) captureTriggers(state *tableState) (triggers []trigger) {
	add := func(table, suffix, when, how string) {
		triggers = append(triggers, trigger{table, t.function + suffix, when, how})
	}
	_, sequenceColumn := state.sequenceColumn(t.table)
	for _, m := range state.Members {
		if sequenceColumn != nil {
			add(m.Name, "_inserting", "BEFORE INSERT", "")
		}
		if !m.Leaf {
			add(m.Name, "_updating", "BEFORE UPDATE", "")
			add(m.Name, "_updated", "AFTER UPDATE", "")
			continue
		}
		add(m.Name, "_truncate", "BEFORE TRUNCATE", "")
		if t.capturesPerRow(state) {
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

// capturesPerRow reports whether the table's triggers must fire for each row, and not for each statement.
func (t trackedTable) capturesPerRow(state *tableState) bool {
	return state.PerRow || t.table.KeyUndeclared || state.logsVirtual(t.captured)
}

// installTriggers makes a table's function and triggers. It keeps the triggers that can stay, since
// dropping one shuts out the table's readers too. They fire ALWAYS: so in a replica's session
// too, and so that it shows if they were disabled and enabled again.
func (tx *transaction) installTriggers(ch captureChange) error {
	function := tx.db.ownName(ch.tracked.function)
	if ch.recreate {
		tx.session.queue("DROP FUNCTION IF EXISTS " + function + " CASCADE")
	}
	tx.session.queue(ch.definition)
	unwanted := maps.Clone(ch.present)
	for _, t := range ch.triggers {
		delete(unwanted, t.id())
		fires, present := ch.present[t.id()]
		if !present {
			tx.session.queue(fmt.Sprintf("CREATE TRIGGER %s %s ON %s %s EXECUTE FUNCTION %s()",
				t.name, t.when, t.table, t.how, function))
		}
		if fires != t.fires() {
			tx.session.queue("ALTER TABLE ONLY " + t.table + " ENABLE " + t.fires() + " TRIGGER " + t.name)
		}
	}
	for id := range unwanted {
		tx.session.queue("DROP TRIGGER " + id)
	}
	return tx.session.flush()
}
