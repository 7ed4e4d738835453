package nodemodel

import "github.com/satchel/satchel/internal/model/schema"

// RunIfWritable runs one of the user's statements, and keeps its effect only if the tables can still be written.
func (m *Model) RunIfWritable(statement string, tables []*schema.Table) error {
	if err := m.conn.Script("BEGIN"); err != nil {
		return err
	}
	defer m.conn.Rollback()
	if err := m.Run(statement); err != nil {
		return err
	}
	for _, t := range tables {
		if failures := m.TryWrites(t); len(failures) > 0 {
			return failures[0]
		}
	}
	return m.conn.Script("COMMIT")
}
