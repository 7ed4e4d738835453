package comms

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/comms/wire"
	"github.com/satchel/satchel/txfile"
)

// Join redeems a ticket at url, or at the ticket's own if that is empty. joiner
// is random, secret, and kept until the grant is safe: a join that was cut off
// can be run again with the same joiner, and with no other.
func Join(ctx context.Context, url string, o HTTPOptions, t Ticket, joiner [16]byte) (Grant, error) {
	if url = cmp.Or(url, t.URL); url == "" {
		return Grant{}, fmt.Errorf("the ticket for %s does not say where the hub is: give its URL", t.Node)
	}
	line, err := newHTTPLine(url, o)
	if err != nil {
		return Grant{}, err
	}
	defer line.hangUp()
	private, err := wire.JoinerKey(joiner, t.Secret)
	if err != nil {
		return Grant{}, err
	}
	d := dialogue{
		line: line, path: wire.JoinPath, key: t.Secret,
		caller: txfile.Address{Hub: t.Hub, Node: t.Node, Incarnation: txfile.Incarnation(t.ID)},
	}
	for {
		var grant Grant
		err := d.roundTrip(ctx, func(w *wire.Writer) error {
			w.Joiner(private.PublicKey())
			return nil
		}, func(a wire.Answer, _ *wire.Reader) (err error) {
			grant.Address, grant.Key, err = wire.OpenGrant(private, a)
			return err
		})
		if err == nil {
			return grant, nil
		}
		if err := d.backOff(ctx, err); err != nil {
			return Grant{}, err
		}
	}
}

// ticketError rebuilds the hub's error from its text.
func ticketError(text string) error {
	why := strings.Trim(strings.Replace(printable(text), ErrTicket.Error(), "", 1), ": ")
	return fmt.Errorf("%w: %s", ErrTicket, cmp.Or(why, "ask for a new one"))
}
