package office

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/witness"
)

// SessionLasts is how long an operator stays signed in.
const SessionLasts = 12 * time.Hour

// ErrRefused says that someone may not sign in.
var ErrRefused = errors.New("you are not signed in")

// signInError is an ErrRefused in words of its own.
type signInError string

func (e signInError) Error() string        { return string(e) }
func (e signInError) Is(target error) bool { return target == ErrRefused }

// Session belongs to someone who has signed in. Every process of the hub knows the session until it
// runs out, its account loses access, or the hub begins a new epoch.
type Session struct {
	// Secret identifies the session to FindSession. The hub keeps only a digest.
	Secret string
	Name   string
	Role   Role
	// Guest is set if the session has no account. Name is then whatever the guest typed.
	Guest bool
}

// decoyHash makes an unknown name take as long as a wrong password.
var decoyHash = sync.OnceValues(func() ([]byte, error) { return hashPassword(rand.Text()) })

// SignInByPassword begins a session. Its refusal does not say whether the name is an account's.
func (as *Accounts) SignInByPassword(ctx context.Context, name, password string) (Session, error) {
	account, err := as.accountToSignIn(ctx, name)
	if err != nil {
		return Session{}, err
	}
	hash, err := decoyHash()
	if err != nil {
		return Session{}, err
	}
	if account != nil && account.Hash != nil {
		hash = account.Hash
	}
	if bcrypt.CompareHashAndPassword(hash, []byte(password)) != nil || account == nil {
		return Session{}, signInError("the name or the password is wrong")
	}
	return as.beginSession(ctx, ledger.Session{Account: account.ID})
}

// SignInByProvider begins a session for someone whom the caller has had an identity provider
// vouch for. subject is the provider's own, lasting name for them. An account keeps the first
// that it is used with, so that it does not pass to whoever gets its holder's address later.
func (as *Accounts) SignInByProvider(ctx context.Context, name, subject string) (Session, error) {
	account, err := as.accountToSignIn(ctx, name)
	if err != nil {
		return Session{}, err
	}
	if account == nil {
		return Session{}, signInError(fmt.Sprintf("%s has no account; "+
			"an admin can give one with `satchel operator add`", name))
	}
	if account.Subject == "" {
		account, err = as.bindAccount(ctx, name, subject)
		if err != nil {
			return Session{}, err
		}
	}
	if account.Subject != subject {
		return Session{}, signInError(fmt.Sprintf("the account %s belongs to another user of the provider; "+
			"an admin can remove it, and add it again", name))
	}
	return as.beginSession(ctx, ledger.Session{Account: account.ID})
}

// bindAccount gives an account a subject unless it has one by now, and returns the account.
func (as *Accounts) bindAccount(ctx context.Context, name, subject string) (account *ledger.Account, err error) {
	err = as.writer.transact(ctx, func(v *view) error {
		account, err = v.account(name)
		if err != nil || account.Subject != "" {
			return err
		}
		account.Subject = subject
		return v.ledger.Accounts().Update(account)
	})
	return account, err
}

// SignInAsGuest begins an admin's session under any name. It works, and the session lasts,
// only while there is no account.
func (as *Accounts) SignInAsGuest(ctx context.Context, name string) (Session, error) {
	return as.beginSession(ctx, ledger.Session{Name: name})
}

// accountToSignIn returns the account of a name, or nil. A backup that was put in place
// by hand first loses the accounts that were retired since.
func (as *Accounts) accountToSignIn(ctx context.Context, name string) (account *ledger.Account, err error) {
	if err := as.epochs.checkWitnesses(ctx, false); err != nil {
		return nil, err
	}
	err = as.store.read(ctx, func(v *view) error {
		account, err = v.findAccount(name)
		return err
	})
	return account, err
}

func sessionDigest(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func (as *Accounts) beginSession(ctx context.Context, stored ledger.Session) (session Session, err error) {
	err = as.store.writeUnlocked(ctx, engine.ReadWrite, func(v *view) error {
		secret := rand.Text()
		now := as.options.Now()
		stored.Ends = now.Add(SessionLasts)
		stored.Epoch = int(v.state.Epoch().Number())
		session, err = v.describeSession(secret, stored)
		if err != nil {
			return err
		}
		if session.Secret == "" {
			return signInError("the accounts have changed; sign in with yours")
		}
		return v.ledger.Sessions().Add(sessionDigest(secret), stored, now)
	})
	return session, err
}

// FindSession returns the session with that secret, or the zero Session if there is none in force.
func (as *Accounts) FindSession(ctx context.Context, secret string) (session Session, err error) {
	local := as.witnesses.readLocal()
	err = as.store.read(ctx, func(v *view) error {
		stored, err := v.ledger.Sessions().ByDigest(sessionDigest(secret))
		if err != nil || stored == nil {
			return err
		}
		// A backup that was put in place by hand has its sessions, and no epoch of its own yet.
		seen := witness.Open(local, v.state)
		if isBehindWitness(v.state, seen) && !v.state.Fenced() || slices.Contains(seen.Retired, stored.Account) {
			return nil
		}
		if as.options.Now().Before(stored.Ends) && stored.Epoch == int(v.state.Epoch().Number()) {
			session, err = v.describeSession(secret, *stored)
		}
		return err
	})
	return session, err
}

// describeSession returns the Session for a stored session, or the zero Session if the accounts no longer allow it.
func (v *view) describeSession(secret string, stored ledger.Session) (Session, error) {
	if stored.Account == "" {
		accounts, err := v.ledger.Accounts().All()
		if err != nil || len(accounts) > 0 {
			return Session{}, err
		}
		return Session{Secret: secret, Name: stored.Name, Role: RoleAdmin, Guest: true}, nil
	}
	account, err := v.ledger.Accounts().ByID(stored.Account)
	if err != nil || account == nil {
		return Session{}, err
	}
	return Session{Secret: secret, Name: account.Name, Role: Role(account.Role)}, nil
}

// SignOut ends the session with that secret.
func (as *Accounts) SignOut(ctx context.Context, secret string) error {
	return as.store.writeUnlocked(ctx, engine.ReadWrite, func(v *view) error {
		return v.ledger.Sessions().Drop(sessionDigest(secret))
	})
}
