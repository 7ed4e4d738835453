package ledger

import (
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// Session is a browser's time at the console.
type Session struct {
	// Account is the id of the account that signed in. A guest has none, and gives a Name.
	Account string    `json:"Account,omitempty"`
	Name    string    `json:"Name,omitempty"`
	Ends    time.Time `json:"Ends"`
	// Epoch is the number of the hub's epoch when the session began.
	Epoch int `json:"Epoch,omitempty"`
}

// SessionStore holds the console's sessions.
type SessionStore struct{ db engine.Ledger }

// ByDigest returns the session whose secret has that digest, or nil.
func (s SessionStore) ByDigest(digest string) (*Session, error) {
	return queryFirst[Session](s.db, "SELECT data FROM satchel_sessions WHERE digest = ?", digest)
}

// Add stores a session, and drops the sessions that have ended by now.
func (s SessionStore) Add(digest string, session Session, now time.Time) error {
	if err := s.db.ExecQueued("DELETE FROM satchel_sessions WHERE ends < ?", now.UnixMilli()); err != nil {
		return err
	}
	return s.db.ExecQueued("INSERT INTO satchel_sessions (digest, account, ends, data) VALUES (?, ?, ?, ?)",
		digest, session.Account, session.Ends.UnixMilli(), encode(session))
}

// Drop ends the session whose secret has that digest.
func (s SessionStore) Drop(digest string) error {
	return s.db.ExecQueued("DELETE FROM satchel_sessions WHERE digest = ?", digest)
}

// DropGuests ends the sessions that have no account.
func (s SessionStore) DropGuests() error {
	return s.db.ExecQueued("DELETE FROM satchel_sessions WHERE account = ''")
}
