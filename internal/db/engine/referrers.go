package engine

// ReferrerLister is a Tx of an engine that is no EarlyChecker, so that a trial must itself look for
// the rows which a commit would find without their parent.
type ReferrerLister interface {
	// Referrers returns the foreign keys that lead to a table, from any table.
	Referrers(table string) ([]Referrer, error)
}

// Referrer is a foreign key, as seen from the table that it leads to.
type Referrer struct {
	// Table and Columns are where it starts. To has the columns that it leads to.
	Table       string
	Columns, To []string
}
