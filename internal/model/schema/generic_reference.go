package schema

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
)

// ContentTypes is the table in which Django numbers its models.
const ContentTypes = "django_content_type"

// GenericReference is a pair of columns that refers to a row of any table: a generic relation of
// Django's, or a polymorphic association of Rails's. No foreign key can declare one.
type GenericReference struct {
	// Model is the column that says which table, by a key of ContentTypes or by the name of a class.
	// Key is the column with the row's key.
	Model, Key int
}

// GenericReferences finds the table's generic references by the frameworks' conventions for names.
func (t *Table) GenericReferences() (found []GenericReference) {
	for model, c := range t.Columns {
		var names []string
		association, isType := strings.CutSuffix(c.Name, "_type")
		if t.ReferencedTable(model) == ContentTypes {
			prefix := strings.TrimSuffix(strings.TrimSuffix(c.Name, "_id"), "content_type")
			prefix = strings.TrimSuffix(prefix, "ct")
			names = []string{prefix + "object_id", prefix + "object_pk", prefix + "id"}
		} else if isType && c.Affinity == value.Text {
			names = []string{association + "_id"}
		}
		for _, name := range names {
			key := t.Column(name)
			if key >= 0 && t.ReferencedTable(key) == "" && !slices.Equal(t.Key, []int{key}) {
				found = append(found, GenericReference{Model: model, Key: key})
				break
			}
		}
	}
	return found
}
