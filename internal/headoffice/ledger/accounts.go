package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// Account lets a person use the console.
type Account struct {
	// ID is retired, and the account gets another, whenever access is taken away: so a
	// backup's copy of the account can be told from the one in force.
	ID    string    `json:"ID"`
	Name  string    `json:"Name"`
	Role  string    `json:"Role"`
	Added time.Time `json:"Added"`
	// Hash is the hash of the password, if the account has a password.
	Hash []byte `json:"Hash,omitempty"`
	// Subject is whom an identity provider first vouched for under its name.
	Subject string `json:"Subject,omitempty"`
}

// AccountStore holds the console's accounts.
type AccountStore struct{ db engine.Ledger }

func (s AccountStore) audit() AuditStore { return AuditStore(s) }

func (s AccountStore) counters() CounterStore { return CounterStore(s) }

// ByName returns the account with that name, whatever its case, or nil.
func (s AccountStore) ByName(name string) (*Account, error) {
	return queryFirst[Account](s.db, "SELECT data FROM satchel_accounts WHERE name = ?", strings.ToLower(name))
}

// ByID returns the account with that id, or nil.
func (s AccountStore) ByID(id string) (*Account, error) {
	return queryFirst[Account](s.db, "SELECT data FROM satchel_accounts WHERE id = ?", id)
}

// All returns every account, in order of name.
func (s AccountStore) All() ([]*Account, error) {
	return queryAll[Account](s.db, "SELECT data FROM satchel_accounts ORDER BY name")
}

// Add stores an account, unless its name is taken or its id is retired.
func (s AccountStore) Add(a *Account) (added bool, err error) {
	changed, err := s.db.Exec(`INSERT INTO satchel_accounts (name, id, data) SELECT ?, ?, ?
		WHERE NOT EXISTS (SELECT 1 FROM satchel_retired_accounts WHERE id = ?) ON CONFLICT DO NOTHING`,
		strings.ToLower(a.Name), a.ID, encode(a), a.ID)
	return changed > 0, err
}

// Update stores the changes to an account, unless it has been retired.
func (s AccountStore) Update(a *Account) error {
	return s.db.ExecQueued("UPDATE satchel_accounts SET data = ? WHERE id = ?", encode(a), a.ID)
}

// RetiredIDs returns the ids that Retire has been given, sorted.
func (s AccountStore) RetiredIDs() ([]string, error) {
	ids, err := queryTexts(s.db, "SELECT id FROM satchel_retired_accounts")
	slices.Sort(ids)
	return ids, err
}

// Retire removes for good the accounts with these ids, and returns the names of the accounts that existed.
func (s AccountStore) Retire(ids ...string) (names []string, err error) {
	retired, err := s.RetiredIDs()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if _, known := slices.BinarySearch(retired, id); known {
			continue
		}
		const sql = "INSERT INTO satchel_retired_accounts (id) VALUES (?) ON CONFLICT DO NOTHING"
		if err := s.db.ExecQueued(sql, id); err != nil {
			return nil, err
		}
		// The witnesses are made anew only when the registry has changed.
		if _, err := s.counters().Add(RegistryCounter, 1); err != nil {
			return nil, err
		}
		removed, err := queryFirst[Account](s.db, "DELETE FROM satchel_accounts WHERE id = ? RETURNING data", id)
		if err != nil {
			return nil, err
		}
		if removed != nil {
			names = append(names, removed.Name)
		}
	}
	return names, nil
}

// AccountsAndAudit is what a restore keeps of the database that it replaces: who may use the console, and who did what.
type AccountsAndAudit struct {
	accounts []*Account
	retired  []string
	audit    []*AuditEntry
}

// Export reads the accounts, the retired ids and the audit log.
func (s AccountStore) Export() (exported AccountsAndAudit, err error) {
	exported.accounts, err = s.All()
	if err != nil {
		return AccountsAndAudit{}, err
	}
	exported.retired, err = s.RetiredIDs()
	if err != nil {
		return AccountsAndAudit{}, err
	}
	exported.audit, err = queryAll[AuditEntry](s.db, "SELECT data FROM satchel_audit")
	return exported, err
}

// Import merges in what Export read from another copy of the hub. An account that either copy has retired stays
// retired.
func (s AccountStore) Import(exported AccountsAndAudit) error {
	if _, err := s.Retire(exported.retired...); err != nil {
		return err
	}
	for _, a := range exported.accounts {
		if _, err := s.Add(a); err != nil {
			return err
		}
		if err := s.Update(a); err != nil {
			return err
		}
	}
	for _, entry := range exported.audit {
		if err := s.audit().Save(entry); err != nil {
			return err
		}
	}
	return nil
}
