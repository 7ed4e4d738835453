package routing_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// This file makes random rules and changes, and works out from scratch who should hold which row. It does that in
// plain SQL, and uses nothing of package routing.

// modelRule is a rule as a user writes it, and as a condition on a row. In the condition, :node is a node, and
// {farm} and {visit} stand for the rows of those tables that the node holds.
type modelRule struct{ yaml, condition string }

// modelTable is a table, the columns beside its key, and the rules that it may be given.
type modelTable struct {
	name    string
	columns []string
	choices []modelRule
}

const (
	onDuty    = "region IN (SELECT region FROM duty WHERE node = :node)"
	isAuditor = ":node IN (SELECT node FROM auditor)"
)

// modelTables has each table after the tables that its rules may go by.
var modelTables = []modelTable{
	{"farm", []string{"region", "address", "closed", "note"}, []modelRule{
		{"{list: duties, by: region}", onDuty},
		{"{list: duties, by: region, where: closed < 3}", onDuty + " AND closed < 3"},
		{"{list: auditors, where: closed > 3, accept: none}", isAuditor + " AND closed > 3"},
		{"{where: closed = 1}", "closed = 1"},
	}},
	{"visit", []string{"farm", "other_farm", "address", "note"}, []modelRule{
		{"{follow: farm, by: farm}", "farm IN (SELECT id FROM {farm})"},
		{"{follow: farm, by: other_farm, where: note > 2}", "other_farm IN (SELECT id FROM {farm}) AND note > 2"},
		{"{list: auditors, where: note = 1}", isAuditor + " AND note = 1"},
	}},
	{"address", []string{"region", "note"}, []modelRule{
		{"{referenced_by: farm, by: address}", "id IN (SELECT address FROM {farm})"},
		{"{referenced_by: visit, by: address}", "id IN (SELECT address FROM {visit})"},
		{"{list: duties, by: region}", onDuty},
	}},
}

// modelRules has the rules of each table, by name.
type modelRules map[string][]modelRule

func randomRules(random *rand.Rand) modelRules {
	chosen := modelRules{}
	for _, t := range modelTables {
		count := 1 + random.IntN(2)
		for _, i := range random.Perm(len(t.choices))[:count] {
			chosen[t.name] = append(chosen[t.name], t.choices[i])
		}
	}
	return chosen
}

// yaml returns the rules as they stand under `tables`.
func (m modelRules) yaml() string {
	var text strings.Builder
	for _, t := range modelTables {
		fmt.Fprintf(&text, "  %s:\n    send:\n", t.name)
		for _, rule := range m[t.name] {
			fmt.Fprintf(&text, "      - %s\n", rule.yaml)
		}
	}
	return text.String()
}

// holdings returns the rows that the rules give each node now.
func (m modelRules) holdings(h *testHub) holdings {
	h.Helper()
	held := holdings{}
	var subqueries []string
	h.transact(engine.Read, func(l ledger.Ledger) {
		for _, t := range modelTables {
			var conditions []string
			for _, rule := range m[t.name] {
				conditions = append(conditions, strings.NewReplacer(subqueries...).Replace(rule.condition))
			}
			query := "SELECT * FROM " + t.name + " WHERE " + strings.Join(conditions, " OR ")
			subqueries = append(subqueries, "{"+t.name+"}", "("+query+")")
			for _, node := range testNodes {
				h.must(t.addRows(l.Tx, query, node, held))
			}
		}
	})
	return held
}

// addRows adds the rows of a query to those that a node holds of the table.
func (t modelTable) addRows(tx engine.Tx, query string, node engine.NodeID, held holdings) error {
	_, err := tx.Run(query, map[string]any{"node": int64(node)}, func(row []any) error {
		values := map[string]any{}
		for i, name := range t.columns {
			values[name] = row[1+i]
		}
		held[heldRow{Node: node, Table: t.name, ID: row[0].(int64)}] = values
		return nil
	})
	return err
}

// maxID is the highest key and the highest value. It is low, so that changes often meet.
const maxID = 6

// randomChanges returns count statements that change the tables and the lists.
func randomChanges(random *rand.Rand, count int) string {
	var script strings.Builder
	for range count {
		script.WriteString(randomChange(random) + ";\n")
	}
	return script.String()
}

func randomChange(random *rand.Rand) string {
	id := func() int { return 1 + random.IntN(maxID) }
	nullable := func() string {
		if random.IntN(8) == 0 {
			return "NULL"
		}
		return fmt.Sprint(id())
	}
	node := testNodes[random.IntN(len(testNodes))]
	t := modelTables[random.IntN(len(modelTables))]
	column := t.columns[random.IntN(len(t.columns))]
	switch random.IntN(16) {
	case 0, 1:
		return fmt.Sprintf("INSERT OR IGNORE INTO duty VALUES (%d, %d)", node, id())
	case 2:
		return fmt.Sprintf("DELETE FROM duty WHERE node = %d AND region <= %d", node, id())
	case 3:
		return fmt.Sprintf("DELETE FROM auditor; INSERT INTO auditor VALUES (%d)", node)
	case 4:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d", t.name, id())
	case 5:
		return fmt.Sprintf("UPDATE OR REPLACE %s SET id = %d WHERE id = %d", t.name, id(), id())
	case 6, 7, 8, 9, 10:
		return fmt.Sprintf("UPDATE %s SET %s = %s WHERE id = %d", t.name, column, nullable(), id())
	}
	values := []string{fmt.Sprint(id())}
	for range t.columns {
		values = append(values, nullable())
	}
	return fmt.Sprintf("INSERT OR REPLACE INTO %s VALUES (%s)", t.name, strings.Join(values, ", "))
}
