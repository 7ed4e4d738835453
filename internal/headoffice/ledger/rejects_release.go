package ledger

import "strings"

// Releasing a node's held rejects takes several commits. From the first until the last,
// a counter with this prefix says so, in case the process dies.
const releasePrefix = "settling "

// BeginRelease records that rejects of a node may be held behind a closed reject.
func (s RejectStore) BeginRelease(node string) error {
	_, err := s.counters().Add(releasePrefix+node, 1)
	return err
}

// EndRelease records that no reject of a node is held behind a closed reject.
func (s RejectStore) EndRelease(node string) error {
	return s.db.ExecQueued("DELETE FROM satchel_counters WHERE name = ?", releasePrefix+node)
}

// UnfinishedReleases names the nodes for which BeginRelease has been called, and EndRelease has not.
func (s RejectStore) UnfinishedReleases() ([]string, error) {
	const sql = "SELECT name FROM satchel_counters WHERE name LIKE ? ORDER BY name"
	names, err := queryTexts(s.db, sql, releasePrefix+"%")
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, releasePrefix)
	}
	return names, nil
}
