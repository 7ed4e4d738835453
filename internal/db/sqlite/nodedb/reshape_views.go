package nodedb

import (
	"fmt"

	"github.com/satchel/satchel/internal/model/schema"
)

// replaceViews drops the views that are no longer sent, and creates those that are new or have changed.
func (r *schemaChange) replaceViews() error {
	objects, err := r.d.readCatalog()
	if err != nil {
		return err
	}
	for _, old := range r.from.Views {
		existing, _ := objects.find("view", old.Name)
		if existing.kind != "view" || viewNamed(r.to, old.Name) != nil {
			continue
		}
		if err := r.d.drop(existing); err != nil {
			return err
		}
	}
	for _, view := range r.to.Views {
		if err := r.replaceView(view, objects); err != nil {
			return err
		}
	}
	return nil
}

// replaceView creates a view unless the node has it, and keeps the triggers of the view that it replaces.
func (r *schemaChange) replaceView(view schema.View, objects *catalog) error {
	existing, _ := objects.find("view", view.Name)
	adopted := existing.kind == "view" && r.adopt && viewNamed(r.from, view.Name) == nil
	if existing.sql == view.SQL || adopted {
		return nil
	}
	if err := r.freeName("view", view.Name); err != nil {
		return err
	}
	if err := r.d.conn.Script(view.SQL); err != nil {
		return fmt.Errorf("create view %s: %w", view.Name, err)
	}
	if existing.kind != "view" {
		return nil
	}
	return r.d.createAll(objects.attached(view.Name))
}

// viewNamed returns a schema's view of that name, or nil.
func viewNamed(s *schema.NodeSchema, name string) *schema.View {
	if i := schema.Find(s.Views, name, func(v schema.View) string { return v.Name }); i >= 0 {
		return &s.Views[i]
	}
	return nil
}
