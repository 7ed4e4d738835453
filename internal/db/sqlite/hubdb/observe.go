package hubdb

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

func (tx *transaction) UserTriggers() (triggers []schema.Trigger, err error) {
	const sql = "SELECT tbl_name, sql FROM sqlite_master WHERE type = 'trigger' AND name NOT GLOB ?"
	err = tx.Query(sql, func(row []any) error {
		trigger, _ := schema.ReadSQLiteTrigger(row[0].(string), row[1].(string))
		triggers = append(triggers, trigger)
		return nil
	}, "satchel_*")
	return triggers, err
}

func (tx *transaction) Observe(c []engine.Captured, write func() error, each func(int, engine.Entry)) (err error) {
	ends := make([]int64, len(c))
	for i := range c {
		ends[i], err = tx.lastEntry(c[i].Table.ID)
		if err != nil {
			return err
		}
	}
	if err := write(); err != nil {
		return err
	}
	for i, captured := range c {
		added := partAfter(captured.Table.ID, ends[i])
		err := tx.readPart(captured, added, 0, nil, func(e engine.Entry) error {
			each(i, e)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
