package comms

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

const (
	// folderPoll is the time between two listings of a folder in which a node waits for files.
	folderPoll = 200 * time.Millisecond
	// minWait is the least time from one request to wait to the next.
	minWait = 500 * time.Millisecond
	// newsSize is the length of News.
	newsSize = 12
)

// News is a digest of the files that wait for a node. A node that cannot apply those files, as under a
// hold on its schema, is thus told of them only once.
type News string

// Waiter is a node that waits for news.
type Waiter struct {
	Address txfile.Address
	Key     txfile.Key
	// Reached is the last cycle that the node has applied.
	Reached txfile.Cycle
	// Seen is the last news that the node got, or empty.
	Seen News
	// URL is the address at which the hub last answered, or empty.
	URL string
}

// NewsIn lists the node's down folder. It returns "" if the node needs nothing there, or has seen all of it.
func (w Waiter) NewsIn(ctx context.Context, box mailbox.Mailbox) (News, error) {
	files, err := box.List(ctx, mailbox.DownFolder(w.Address.Node))
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	needsAny := false
	for _, file := range files {
		if w.needs(file.Name) {
			needsAny = true
			fmt.Fprintln(digest, file.Name)
		}
	}
	news := News(digest.Sum(nil)[:newsSize])
	if !needsAny || news == w.Seen {
		return "", nil
	}
	return news, nil
}

// needs reports whether a name is that of the node's notice, or of a file that it has yet to apply.
func (w Waiter) needs(name string) bool {
	if name == NoticeName(w.Address) {
		return true
	}
	to, at, ok := mailbox.Parse(name)
	isOwn := ok && to.Incarnation == w.Address.Incarnation
	return isOwn && txfile.Cycle(at.Number) > w.Reached && at.Number != protocol.UpgradeCycle
}

func (l mailboxLine) Wait(ctx context.Context, w Waiter) (News, error) {
	for ctx.Err() == nil {
		news, err := w.NewsIn(ctx, l.box)
		if news != "" || err != nil {
			return news, err
		}
		sleep(ctx, folderPoll)
	}
	return "", ctx.Err()
}

// Wait asks again whenever a wait that the hub had accepted ends without news, as it does when a proxy cuts it.
func (a addresses) Wait(ctx context.Context, w Waiter) (News, error) {
	defer a.closeIdle()
	answered := slices.IndexFunc(a, func(line *httpLine) bool { return line.url == w.URL })
	line := a[max(answered, 0)]
	for ctx.Err() == nil {
		began := time.Now()
		news, err := line.waitOnce(ctx, w)
		if news != "" || err != nil {
			return news, err
		}
		sleep(ctx, minWait-time.Since(began))
	}
	return "", ctx.Err()
}

// waitOnce makes one request to wait. It returns neither news nor an error if another request is worth making.
func (l *httpLine) waitOnce(ctx context.Context, w Waiter) (news News, err error) {
	// The long time-outs hold from the start, since a proxy may keep back a response until it is whole.
	d := dialogue{line: l, path: wire.WaitPath, caller: w.Address, key: w.Key, answered: true}
	ask := func(request *wire.Writer) error {
		request.WriteWait(wire.WaitRequest{Reached: w.Reached, Seen: string(w.Seen)})
		return nil
	}
	accepted := false
	err = d.roundTrip(ctx, ask, func(a wire.Answer, _ *wire.Reader) error {
		switch a.Kind {
		case wire.NoNews:
			accepted = true
		case wire.News:
			news = News(a.Text)
		case wire.OverLimit:
			return fmt.Errorf("%w: %s", ErrLimit, printable(a.Text))
		default:
			return wire.ErrMalformed
		}
		return nil
	})
	switch {
	case news != "":
		return news, nil
	case accepted && (err == nil || isLineError(err)):
		return "", nil
	case err == nil:
		return "", wire.ErrMalformed
	case errors.Is(err, errNotHub):
		return "", fmt.Errorf("%s does not let nodes wait; upgrade the hub, or have its proxy pass on %s",
			l.base.Redacted(), wire.WaitPath)
	}
	return "", err
}
