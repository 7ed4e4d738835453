package console

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
)

// firstLink is the address that lets in the first person, as a guest, at a hub with no account.
type firstLink struct {
	mutex sync.Mutex
	// key is the link's secret. It is empty until Link has made one, and again once that is used.
	key string
}

// Link returns the console's address. While the hub has no account, that is a new link
// which signs in the first to open it: keep it out of logs.
func (c *Console) Link(ctx context.Context) (string, error) {
	operators, err := c.hub.Accounts.List(ctx)
	if err != nil || len(operators) > 0 {
		return c.base.String(), err
	}
	c.firstLink.mutex.Lock()
	defer c.firstLink.mutex.Unlock()
	c.firstLink.key = rand.Text()
	return c.base.String() + "/signin?key=" + c.firstLink.key, nil
}

// redeemLink begins a guest's session if key is that of the link. A wrong or used key does nothing.
func (req *request) redeemLink(key string) error {
	link := &req.console.firstLink
	link.mutex.Lock()
	defer link.mutex.Unlock()
	if link.key == "" || !sameSecret(key, link.key) {
		return nil
	}
	begun, err := req.hub.Accounts.SignInAsGuest(req.ctx, "")
	if errors.Is(err, office.ErrRefused) { // an account has been made since
		link.key = ""
		return nil
	}
	if err != nil {
		return err
	}
	link.key = ""
	return req.switchSession(begun)
}

// nameGuest takes the name of whoever opened the link. With a password, it makes the first account.
func (req *request) nameGuest(name, password string) error {
	const maxName = 60
	if name == "" || utf8.RuneCountInString(name) > maxName || value.Printable(name) != name {
		return badForm("Give a name of 1 to %d printable characters.", maxName)
	}
	if password == "" {
		begun, err := req.hub.Accounts.SignInAsGuest(req.ctx, name)
		if err != nil {
			return explainRefusal(err)
		}
		return req.finishSignIn(begun, "by the link")
	}
	if err := req.addOperator(name, office.RoleAdmin, password); err != nil {
		return badForm("%s.", capitalise(err.Error()))
	}
	return req.signInByPassword(name, password)
}
