package office

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// Accounts manages the operators of the console, and their sessions.
type Accounts struct {
	options   Options
	store     *store
	witnesses *witnesses
	epochs    *epochs
	writer    *writer
}

// Role says what an operator may do at the console.
type Role string

// The roles. Each may do all that those before it may.
const (
	// RoleViewer reads every page.
	RoleViewer Role = "viewer"
	// RoleOperator settles rejects, and pauses, resumes, refreshes and verifies nodes.
	RoleOperator Role = "operator"
	// RoleAdmin decides who gets what: it enrols and revokes nodes, sets their parameters, and manages accounts.
	RoleAdmin Role = "admin"
)

var roles = []Role{RoleViewer, RoleOperator, RoleAdmin}

// Includes reports whether the role may do all that another may.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(roles, other)
	return needed >= 0 && slices.Index(roles, r) >= needed
}

// Check fails unless the role is one of the three.
func (r Role) Check() error {
	if !slices.Contains(roles, r) {
		return fmt.Errorf("there is no role %q; the roles are viewer, operator and admin", r)
	}
	return nil
}

// Operator is an account of the console.
type Operator struct {
	Name  string    `json:"name"`
	Role  Role      `json:"role"`
	Added time.Time `json:"added"`
	// HasPassword is false for an operator who signs in only through an identity provider.
	HasPassword bool `json:"has_password"`
}

// List returns the accounts, in order of name.
func (as *Accounts) List(ctx context.Context) (operators []Operator, err error) {
	err = as.store.read(ctx, func(v *view) error {
		accounts, err := v.ledger.Accounts().All()
		operators = make([]Operator, len(accounts))
		for i, a := range accounts {
			operators[i] = Operator{Name: a.Name, Role: Role(a.Role), Added: a.Added, HasPassword: a.Hash != nil}
		}
		return err
	})
	return operators, err
}

var operatorName = regexp.MustCompile(`^[\pL\pN]( ?[\pL\pM\pN_.@+'-])*$`)

const maxOperatorName = 100

func checkOperatorName(name string) error {
	if !operatorName.MatchString(name) || utf8.RuneCountInString(name) > maxOperatorName {
		return fmt.Errorf("%q cannot name an operator: use up to %d letters, digits, spaces and _ . @ + ' -, "+
			"starting with a letter or digit", name, maxOperatorName)
	}
	return nil
}

// A password's length is bounded by characters below, and by what bcrypt reads above.
const (
	minPassword      = 12
	maxPasswordBytes = 72
)

// hashPassword returns nil for an empty password.
func hashPassword(password string) ([]byte, error) {
	if password == "" {
		return nil, nil
	}
	if utf8.RuneCountInString(password) < minPassword || len(password) > maxPasswordBytes {
		return nil, fmt.Errorf("a password needs at least %d characters, and at most %d bytes",
			minPassword, maxPasswordBytes)
	}
	return bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
}

func newAccountID() string { return rand.Text()[:13] }

// Add makes an account. With an empty password, its holder signs in only through an
// identity provider. Names that differ only in case are the same name. The sessions of guests end.
func (as *Accounts) Add(ctx context.Context, name string, role Role, password string) error {
	if err := checkOperatorName(name); err != nil {
		return err
	}
	if err := role.Check(); err != nil {
		return err
	}
	hash, err := hashPassword(password)
	if err != nil {
		return err
	}
	account := &ledger.Account{ID: newAccountID(), Name: name, Role: string(role), Added: as.options.Now(), Hash: hash}
	return as.writer.transact(ctx, func(v *view) error {
		added, err := v.ledger.Accounts().Add(account)
		if err != nil {
			return err
		}
		if !added {
			return fmt.Errorf("there is an operator %s already; `satchel operator set` changes an account", name)
		}
		return v.ledger.Sessions().DropGuests()
	})
}

// OperatorChange says how to change an account. What is left out stays as it is.
type OperatorChange struct {
	Role Role
	// Password replaces the account's password. An empty string leaves the account with none.
	Password *string
}

// Change changes an account. A lesser role or another password ends its sessions.
func (as *Accounts) Change(ctx context.Context, name string, change OperatorChange) (err error) {
	if change.Role != "" {
		if err := change.Role.Check(); err != nil {
			return err
		}
	}
	var hash []byte
	if change.Password != nil {
		hash, err = hashPassword(*change.Password)
		if err != nil {
			return err
		}
	}
	return as.writer.transact(ctx, func(v *view) error {
		account, err := v.account(name)
		if err != nil {
			return err
		}
		before := Role(account.Role)
		if change.Role != "" {
			account.Role = string(change.Role)
		}
		if change.Password != nil {
			account.Hash = hash
		} else if Role(account.Role).Includes(before) {
			return v.ledger.Accounts().Update(account)
		}
		// The account gets a new id, so that neither its sessions nor a restore can bring back the old access.
		if _, err := v.ledger.Accounts().Retire(account.ID); err != nil {
			return err
		}
		account.ID = newAccountID()
		_, err = v.ledger.Accounts().Add(account)
		return err
	})
}

// Remove ends an account and its sessions. No restore of the hub brings it back.
func (as *Accounts) Remove(ctx context.Context, name string) error {
	return as.writer.transact(ctx, func(v *view) error {
		account, err := v.account(name)
		if err != nil {
			return err
		}
		_, err = v.ledger.Accounts().Retire(account.ID)
		return err
	})
}

// findAccount returns the account of a name as anyone may type it, or nil.
func (v *view) findAccount(name string) (*ledger.Account, error) {
	if !operatorName.MatchString(name) {
		return nil, nil
	}
	return v.ledger.Accounts().ByName(name)
}

// account is like findAccount, but fails if there is no such account.
func (v *view) account(name string) (*ledger.Account, error) {
	account, err := v.findAccount(name)
	if err != nil {
		return nil, err
	}
	if account == nil {
		return nil, notFoundError(fmt.Sprintf("there is no operator %q; `satchel operator list` shows them", name))
	}
	return account, nil
}
