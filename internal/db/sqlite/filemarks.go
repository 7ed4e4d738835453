package sqlite

import (
	"fmt"

	"github.com/satchel/satchel/internal/model/schema"
)

// Marks returns the database's user_version and application_id.
func (c *Conn) Marks() (marks schema.FileMarks, err error) {
	marks.UserVersion, err = c.Int("PRAGMA main.user_version")
	if err != nil {
		return marks, err
	}
	marks.ApplicationID, err = c.Int("PRAGMA main.application_id")
	return marks, err
}

// FollowMarks makes the change that the hub's marks have made. A user_version that the node's
// own migrations have raised further stays, or the application would run them again.
func (c *Conn) FollowMarks(from, to schema.FileMarks) error {
	if from == to {
		return nil
	}
	marks, err := c.Marks()
	if err != nil {
		return err
	}
	ahead := marks.UserVersion > max(from.UserVersion, to.UserVersion)
	if from.UserVersion != to.UserVersion && (!ahead || marks.UserVersion == 0) {
		marks.UserVersion = to.UserVersion
	}
	if from.ApplicationID != to.ApplicationID {
		marks.ApplicationID = to.ApplicationID
	}
	return c.Script(fmt.Sprintf("PRAGMA main.user_version = %d; PRAGMA main.application_id = %d",
		marks.UserVersion, marks.ApplicationID))
}
