package ledger

import (
	"slices"
	"strings"
	"time"
)

// operatorTables hold the console's accounts and sessions, and the audit log.
// An account's name is folded there, so that no two differ only in case.
const operatorTables = `
CREATE TABLE satchel_accounts (name TEXT PRIMARY KEY, id TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE satchel_retired_accounts (id TEXT PRIMARY KEY);
CREATE TABLE satchel_sessions (digest TEXT PRIMARY KEY, account TEXT NOT NULL, ends BIGINT NOT NULL,
  data TEXT NOT NULL);
CREATE TABLE satchel_audit (at BIGINT NOT NULL, id BIGINT NOT NULL, operator TEXT NOT NULL, data TEXT NOT NULL,
  PRIMARY KEY (at, id));
`

func addOperatorTables(l Ledger, _ *State) error { return l.Tx.Define(operatorTables) }

// Account lets a person use the console.
type Account struct {
	// ID is retired, and the account gets another, whenever access is taken away: so a
	// backup's copy of the account can be told from the one in force.
	ID    string    `json:"ID"`
	Name  string    `json:"Name"`
	Role  string    `json:"Role"`
	Added time.Time `json:"Added"`
	// Hash is that of its password, if it has one.
	Hash []byte `json:"Hash,omitempty"`
	// Subject is whom an identity provider first vouched for under its name.
	Subject string `json:"Subject,omitempty"`
}

// Account returns the one with that name in any case, or nil.
func (l Ledger) Account(name string) (*Account, error) {
	return first[Account](l, "SELECT data FROM satchel_accounts WHERE name = ?", strings.ToLower(name))
}

// AccountByID returns the one with that id, or nil.
func (l Ledger) AccountByID(id string) (*Account, error) {
	return first[Account](l, "SELECT data FROM satchel_accounts WHERE id = ?", id)
}

// Accounts returns them all, by name.
func (l Ledger) Accounts() ([]*Account, error) {
	return all[Account](l, "SELECT data FROM satchel_accounts ORDER BY name")
}

// AddAccount stores an account, unless its name is taken or its id is retired.
func (l Ledger) AddAccount(a *Account) (added bool, err error) {
	changed, err := l.Tx.Exec(`INSERT INTO satchel_accounts (name, id, data) SELECT ?, ?, ?
		WHERE NOT EXISTS (SELECT 1 FROM satchel_retired_accounts WHERE id = ?) ON CONFLICT DO NOTHING`,
		strings.ToLower(a.Name), a.ID, encode(a), a.ID)
	return changed > 0, err
}

// UpdateAccount stores the changes to an account, unless it has been retired.
func (l Ledger) UpdateAccount(a *Account) error {
	return l.Tx.Post("UPDATE satchel_accounts SET data = ? WHERE id = ?", encode(a), a.ID)
}

// RetiredAccounts returns the ids that RetireAccounts has been given, sorted.
func (l Ledger) RetiredAccounts() ([]string, error) {
	ids, err := l.texts("SELECT id FROM satchel_retired_accounts")
	slices.Sort(ids)
	return ids, err
}

// RetireAccounts removes for good the accounts with these ids, and returns the names of those that there were.
func (l Ledger) RetireAccounts(ids ...string) (names []string, err error) {
	retired, err := l.RetiredAccounts()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if _, known := slices.BinarySearch(retired, id); known {
			continue
		}
		if err := l.Tx.Post("INSERT INTO satchel_retired_accounts (id) VALUES (?) ON CONFLICT DO NOTHING", id); err != nil {
			return nil, err
		}
		// The witnesses are made anew only when the registry has changed.
		if _, err := l.Count(Registry, 1); err != nil {
			return nil, err
		}
		removed, err := first[Account](l, "DELETE FROM satchel_accounts WHERE id = ? RETURNING data", id)
		if err != nil {
			return nil, err
		}
		if removed != nil {
			names = append(names, removed.Name)
		}
	}
	return names, nil
}

// Session is a browser's time at the console.
type Session struct {
	// Account is the id of the one that signed in. A guest has none, and gives a Name.
	Account string    `json:"Account,omitempty"`
	Name    string    `json:"Name,omitempty"`
	Ends    time.Time `json:"Ends"`
	// Epoch is the number of the hub's when it began.
	Epoch int `json:"Epoch,omitempty"`
}

// Session returns the one whose secret has that digest, or nil.
func (l Ledger) Session(digest string) (*Session, error) {
	return first[Session](l, "SELECT data FROM satchel_sessions WHERE digest = ?", digest)
}

// AddSession stores a session, and drops those that have ended by now.
func (l Ledger) AddSession(digest string, s Session, now time.Time) error {
	if err := l.Tx.Post("DELETE FROM satchel_sessions WHERE ends < ?", now.UnixMilli()); err != nil {
		return err
	}
	return l.Tx.Post("INSERT INTO satchel_sessions (digest, account, ends, data) VALUES (?, ?, ?, ?)",
		digest, s.Account, s.Ends.UnixMilli(), encode(s))
}

// DropSession ends the one whose secret has that digest.
func (l Ledger) DropSession(digest string) error {
	return l.Tx.Post("DELETE FROM satchel_sessions WHERE digest = ?", digest)
}

// DropGuestSessions ends those that have no account.
func (l Ledger) DropGuestSessions() error {
	return l.Tx.Post("DELETE FROM satchel_sessions WHERE account = ''")
}

// Staff is what a restore keeps of the database that it replaces: who may use the console, and who did what.
type Staff struct {
	accounts []*Account
	retired  []string
	audit    []*AuditEntry
}

// Staff reads the hub's.
func (l Ledger) Staff() (s Staff, err error) {
	s.accounts, err = l.Accounts()
	if err != nil {
		return Staff{}, err
	}
	s.retired, err = l.RetiredAccounts()
	if err != nil {
		return Staff{}, err
	}
	s.audit, err = all[AuditEntry](l, "SELECT data FROM satchel_audit")
	return s, err
}

// AddStaff takes in that of another copy of the hub. What either has retired stays so.
func (l Ledger) AddStaff(s Staff) error {
	if _, err := l.RetireAccounts(s.retired...); err != nil {
		return err
	}
	for _, a := range s.accounts {
		if _, err := l.AddAccount(a); err != nil {
			return err
		}
		if err := l.UpdateAccount(a); err != nil {
			return err
		}
	}
	for _, entry := range s.audit {
		if err := l.SaveAuditEntry(entry); err != nil {
			return err
		}
	}
	return nil
}
