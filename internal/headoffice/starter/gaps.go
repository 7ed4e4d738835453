package starter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
)

// findGaps says what an application will miss at nodes under the chosen entries, and the remedies.
func findGaps(db *schema.Database, entries []*entry, choice Choice) (found []string) {
	var omitted, readonly, texts, private, unusable []string
	for _, e := range entries {
		if !e.chosen {
			private = append(private, e.FullName())
			continue
		}
		found = append(found, e.loginGap()...)
		omitted = append(omitted, e.labels(func(i int) bool {
			return e.whyOmitted(i) != "" && !slices.Contains(passwordsOf(e.Table), i)
		})...)
		texts = append(texts, e.labels(func(i int) bool { return e.forms[i] == form.Text })...)
		if e.localReason == "" && !e.takesInserts() {
			readonly = append(readonly, e.FullName())
		}
	}
	for _, t := range db.Tables {
		if whyLeftOut(t) != "" {
			unusable = append(unusable, t.FullName())
		}
	}

	add := func(format string, names []string) {
		if len(names) > 0 {
			found = append(found, fmt.Sprintf(format, listSome(names)))
		}
	}
	add("Queries fail if they name these omitted columns: %s. To send one, move it from `omit` to `columns`, "+
		"and narrow the table's `send` to the nodes that may have it, as with {param: NAME, by: COLUMN}.", omitted)
	if choice.All {
		add("These tables are missing, as they look private: %s. To send one, take the # from its lines; "+
			"with `send: local`, each site keeps its own rows.", private)
		add("These tables are missing, for the reasons under \"Left out\" in the file: %s.", unusable)
	}
	add("A change to these tables is a reject: %s. To allow it, change their `accept`.", readonly)
	add("These columns sort and compare as text, since values have more than 15 digits: %s. "+
		"If nodes can do with 15, write `rounded` under `types`.", texts)
	return found
}

// loginGap says who can log in at a node, if the table has accounts.
func (e *entry) loginGap() []string {
	passwords := passwordsOf(e.Table)
	if len(passwords) == 0 {
		return nil
	}
	const naming = "`satchel node add NAME --param " + loginParameter + "=ann --param " + loginParameter + "=bob`"
	if len(e.referrers) > 0 {
		return []string{fmt.Sprintf("A node has the rows of %s that it names, as with %s. "+
			"It also has those that its rows of %s refer to, since joins and migrations need them. "+
			"All come with their passwords: to send fewer, narrow those tables' `send`.",
			e.FullName(), naming, listSome(slices.Compact(e.referrers)))}
	}
	if len(e.passwords) > 0 {
		return []string{fmt.Sprintf("A node has only the rows of %s that it names, with their passwords, "+
			"by `send: %s`. Name them with %s.", e.FullName(), e.send, naming)}
	}
	columns := e.labels(func(i int) bool { return slices.Contains(passwords, i) })
	return []string{fmt.Sprintf("Nobody can log in, since %s stays at the hub. "+
		"To send each account, with its password, to the nodes where it logs in or is referred to, "+
		"delete the file and run this command again with --logins. "+
		"That writes `send: %s`; then name the accounts with %s.", listSome(columns), loginRule(e.Table), naming)}
}

// labels returns TABLE.COLUMN for each column that passes a test.
func (e *entry) labels(test func(column int) bool) (labels []string) {
	for i, c := range e.Columns {
		if test(i) {
			labels = append(labels, e.FullName()+"."+c.Name)
		}
	}
	return labels
}

// listSome joins names with commas. Of many, it gives the first few and a count.
func listSome(names []string) string {
	const most = 12
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
