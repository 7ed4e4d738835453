package starter

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// frameworkTables gives each framework by a table that only it makes.
var frameworkTables = map[string]form.Framework{
	"django_migrations": form.Django, "ar_internal_metadata": form.Rails, "_prisma_migrations": form.Prisma,
}

// detectFramework returns the framework whose table the database has. If there are several, it returns "".
func detectFramework(db *schema.Database) (found form.Framework) {
	for _, t := range db.Tables {
		framework := frameworkTables[t.Name]
		if framework != "" && found != "" && framework != found {
			return ""
		}
		if framework != "" {
			found = framework
		}
	}
	return found
}

// writeFramework writes the key `framework`. hasForms says whether the hub's values need forms at nodes.
func writeFramework(out *bytes.Buffer, framework form.Framework, hasForms bool) {
	const purpose = "nodes hold values as its SQLite backend writes them"
	switch {
	case framework != "":
		fmt.Fprintf(out, "\nframework: %s  # %s\n", framework, purpose)
	case hasForms:
		fmt.Fprintf(out, "\n# framework: django  # or rails, or prisma: %s\n", purpose)
	}
	if framework == form.Prisma && hasForms {
		out.WriteString("# Without a driver adapter, Prisma writes times as numbers. Then add:\n" +
			"# types: {timestamp: milliseconds, timestamptz: milliseconds, date: milliseconds, time: milliseconds}\n")
	}
}

// chooseForms gives a form to each numeric that may have more digits than a number at nodes. The form is text
// if some value has that many. The values of a table that is not chosen are not read.
func chooseForms(rows engine.Tx, entries []*entry, framework form.Framework) error {
	if _, hasForms := rows.(engine.TypeDescriber); !hasForms {
		return nil
	}
	for _, e := range entries {
		e.forms = map[int]form.Name{}
		sent, _ := e.splitColumns()
		for _, column := range sent {
			if err := e.chooseForm(rows, column); err != nil {
				return fmt.Errorf("read %s.%s, to choose its form at nodes: %w; or name only other tables",
					e.FullName(), e.Columns[column].Name, err)
			}
		}
	}
	for {
		changed := spreadText(entries)
		if !changed {
			break
		}
	}
	if framework != "" { // it chooses numbers by itself
		for _, e := range entries {
			maps.DeleteFunc(e.forms, func(_ int, name form.Name) bool { return name == form.Number })
		}
	}
	return nil
}

// chooseForm is chooseForms for one column.
func (e *entry) chooseForm(rows engine.Tx, column int) error {
	if !e.Columns[column].Decimal {
		return nil
	}
	hubType, err := rows.(engine.TypeDescriber).TypeOf(&e.Columns[column])
	if err != nil {
		return err
	}
	if !hubType.Wide() {
		return nil
	}
	e.forms[column] = form.Number
	if !e.chosen {
		return nil
	}
	asNumber := &schema.Column{Form: hubType.Form(form.Number), Affinity: value.Numeric}
	misfit, err := plan.FirstMisfit(rows, engine.Selection{Table: e.Table, Columns: []int{column}}, asNumber)
	if err != nil {
		return err
	}
	if misfit != nil {
		e.forms[column] = form.Text
	}
	return nil
}

// spreadText makes both ends of a foreign key text if one is, and reports whether that changed any.
func spreadText(entries []*entry) (changed bool) {
	for _, child := range entries {
		for _, r := range child.References {
			parent := parentEntry(entries, r)
			if parent == nil {
				continue
			}
			for i := range r.To {
				from, to := r.Columns[i], parent.Column(r.To[i])
				numerics := to >= 0 && child.Columns[from].Decimal && parent.Columns[to].Decimal
				if numerics && (child.forms[from] == form.Text) != (parent.forms[to] == form.Text) {
					child.forms[from] = form.Text
					parent.forms[to] = form.Text
					changed = true
				}
			}
		}
	}
	return changed
}

var formReasons = map[form.Name]string{
	form.Number: "compares as a number, and holds 15 digits",
	form.Text:   "keeps more than 15 digits, but compares as text",
}

func (e *entry) writeTypes(out *entryWriter) {
	var items []string
	for _, column := range slices.Sorted(maps.Keys(e.forms)) {
		name := e.forms[column]
		key := rules.Quote(e.Columns[column].Name)
		items = append(items, fmt.Sprintf("%s: %s  # %s", key, name, formReasons[name]))
	}
	out.setMap("types", items)
}
