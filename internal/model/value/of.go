package value

import (
	"database/sql/driver"
	"time"
)

// Of converts a Go value as database/sql does. A boolean becomes 1 or 0, and a
// time becomes text that SQLite's date functions read.
func Of(v any) (any, error) {
	converted, err := driver.DefaultParameterConverter.ConvertValue(v)
	switch converted := converted.(type) {
	case bool:
		if converted {
			return int64(1), nil
		}
		return int64(0), nil
	case time.Time:
		return converted.Format("2006-01-02 15:04:05.999999999-07:00"), nil
	}
	return converted, err
}
