package comms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/txfile"
)

// Join redeems a ticket at the first of the URLs that grants it. joiner is random,
// secret, and kept until the grant is safe: a join that was cut off can be run again
// with the same joiner, and with no other.
func Join(ctx context.Context, urls []string, o HTTPOptions, t Ticket, joiner [16]byte) (Grant, error) {
	if len(urls) == 0 {
		return Grant{}, fmt.Errorf("the ticket for %s does not say where the hub is: give its URL", t.Node)
	}
	lines, err := newAddresses(urls, o)
	if err != nil {
		return Grant{}, err
	}
	defer lines.closeIdle()
	var refusal error
	var failures []error
	for _, line := range lines {
		grant, err := line.join(ctx, t, joiner)
		switch {
		case err == nil:
			return grant, nil
		case errors.Is(err, ErrTicket):
			refusal = err
		default:
			failures = append(failures, err)
		}
	}
	switch {
	case len(failures) == 0:
		return Grant{}, refusal
	case refusal != nil:
		// An address that failed may have bound the ticket to this joiner, so it is not ErrTicket.
		failures = append(failures, errors.New(refusal.Error()))
	}
	return Grant{}, errors.Join(failures...)
}

func (l *httpLine) join(ctx context.Context, t Ticket, joiner [16]byte) (Grant, error) {
	private, err := wire.JoinerKey(joiner, t.Secret)
	if err != nil {
		return Grant{}, err
	}
	d := dialogue{
		line: l, path: wire.JoinPath, key: t.Secret, pauses: retryPauses,
		caller: txfile.Address{Hub: t.Hub, Node: t.Node, Incarnation: txfile.Incarnation(t.ID)},
	}
	ask := func(w *wire.Writer) error {
		w.WriteJoiner(private.PublicKey())
		return nil
	}
	for {
		var grant Grant
		err := d.roundTrip(ctx, ask, func(a wire.Answer, _ *wire.Reader) (err error) {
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
