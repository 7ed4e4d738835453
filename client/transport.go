package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/txfile"
)

// Transport moves a node's files to and from the hub's mailbox. The files are
// sealed, and one that is lost, repeated, late or damaged does no harm, so a
// transport need be neither private nor reliable.
type Transport interface {
	// Exchange moves what there is to move, both ways. If the other side cannot
	// be reached, its error should wrap ErrOffline.
	Exchange(ctx context.Context, call *Call) error
}

// Call is the node's end of one Exchange, for one goroutine. Files go by their
// paths in the mailbox. A transport receives those in Folder, then the Segments
// that they name, and then sends what is Outgoing.
type Call struct {
	site     comms.Site
	progress func(comms.Progress)
	traffic  comms.Traffic
	warn     func(error)
	// notice is the hub's notice of a restriction, if Receive was given one.
	notice comms.Notice
}

// keyFor returns the node's key for a file of its own, or one that is sent to it.
func (c *Call) keyFor(address txfile.Address) (txfile.Key, error) {
	own, key := c.site.Identity()
	if !mailbox.SameNode(address, own) {
		return txfile.Key{}, txfile.ErrForeign
	}
	return key, nil
}

// Folder returns the mailbox's folder in which files wait for this node.
func (c *Call) Folder() string {
	address, _ := c.site.Identity()
	return mailbox.DownFolder(address.Node)
}

// Segments names the shared files that the received ones need, and the node lacks.
func (c *Call) Segments() []string { return c.site.Segments() }

// Receive gives the node a file. One that it has no use for is not read. If the
// error wraps txfile.ErrDamaged, remove the mailbox's copy, and the hub will put
// it there again.
func (c *Call) Receive(name string, size int64, content io.Reader) error {
	if address, _ := c.site.Identity(); name == comms.NoticeName(address) {
		c.notice = comms.ReadNotice(c.site, content)
		return nil
	}
	if _, wanted := c.site.Wants(name); !wanted {
		return nil
	}
	if err := c.site.Receive(name, size, 0, content); err != nil {
		return err
	}
	c.count(comms.Traffic{FilesReceived: 1, BytesReceived: size})
	return nil
}

// Outgoing gives send each file that the hub has not acknowledged, oldest first,
// to be put in place of any other of its name.
func (c *Call) Outgoing(send func(name string, size int64, content io.Reader) error) error {
	offers, err := c.site.Offers()
	if err != nil {
		return err
	}
	for _, offer := range offers {
		content, err := offer.Open(0)
		if err != nil {
			return err
		}
		sendErr := send(offer.Name, offer.Size, content)
		if err := errors.Join(sendErr, content.Close()); err != nil {
			return err
		}
		c.count(comms.Traffic{FilesSent: 1, BytesSent: offer.Size})
	}
	return nil
}

func (c *Call) count(t comms.Traffic) {
	c.traffic.FilesSent += t.FilesSent
	c.traffic.BytesSent += t.BytesSent
	c.traffic.FilesReceived += t.FilesReceived
	c.traffic.BytesReceived += t.BytesReceived
}

// transportLine adapts a Transport to comms.Line.
type transportLine struct {
	transport Transport
	warn      func(error)
}

func (l transportLine) Exchange(
	ctx context.Context, site comms.Site, progress func(comms.Progress),
) (comms.Traffic, error) {
	call := &Call{site: site, progress: progress, warn: l.warn}
	err := l.transport.Exchange(ctx, call)
	return call.traffic, errors.Join(call.notice.Err(site), err)
}

// builtInTransport is a Transport of Satchel's own. It opens its line at each exchange,
// since a hook may just have mounted the folder.
type builtInTransport struct {
	open      func(*Call) (comms.Line, error)
	awaitNews func(context.Context, comms.Waiter) (comms.News, error)
}

func (t builtInTransport) wait(ctx context.Context, waiter comms.Waiter) (comms.News, error) {
	return t.awaitNews(ctx, waiter)
}

func (t builtInTransport) Exchange(ctx context.Context, call *Call) error {
	line, err := t.open(call)
	if err != nil {
		return err
	}
	traffic, err := line.Exchange(ctx, call.site, call.progress)
	call.count(traffic)
	return err
}

// Folder returns the transport through a folder: the hub's mailbox, or one that
// is carried to it. While the folder is not there, the node is offline.
// When an exchange returns, what it has written is on the disk.
func Folder(dir string) Transport {
	open := func(call *Call) (comms.Line, error) {
		box, err := mailbox.Carried(dir, call.keyFor, call.warn)
		if err != nil {
			return nil, offlineError{err}
		}
		return comms.ViaMailbox(box), nil
	}
	awaitNews := func(ctx context.Context, waiter comms.Waiter) (comms.News, error) {
		box, err := mailbox.Folder(dir)
		if err != nil {
			return "", offlineError{err}
		}
		return comms.ViaMailbox(box).Wait(ctx, waiter)
	}
	return builtInTransport{open: open, awaitNews: awaitNews}
}

// offlineError matches ErrOffline, and has the message of its cause.
type offlineError struct{ cause error }

func (e offlineError) Error() string   { return e.cause.Error() }
func (e offlineError) Unwrap() []error { return []error{e.cause, ErrOffline} }

// HTTPOptions say how to reach a hub. The zero value trusts the system's
// certificate authorities, and takes a proxy from the environment.
type HTTPOptions struct {
	// Client, if set, makes the requests.
	Client *http.Client
	// CAFile holds further certificate authorities to trust, as PEM.
	CAFile string
	// CertFile and KeyFile hold a client certificate, as PEM. Without KeyFile,
	// the key is in CertFile.
	CertFile, KeyFile string
}

// HTTP returns the transport to a hub that is served at url, which may have a path.
func HTTP(url string, options HTTPOptions) (Transport, error) {
	return overHTTP([]string{url}, options)
}

func overHTTP(urls []string, options HTTPOptions) (Transport, error) {
	line, err := comms.HTTP(urls, comms.HTTPOptions(options))
	if err != nil {
		return nil, err
	}
	open := func(*Call) (comms.Line, error) { return line, nil }
	return builtInTransport{open: open, awaitNews: line.Wait}, nil
}

// transport returns the Transport that the options name, or else the node's default route.
func (o SyncOptions) transport(site *node.Node) (Transport, error) {
	switch {
	case o.Transport != nil:
		return o.Transport, nil
	case o.Via == "":
		return newDefaultRoute(site, o.HTTP)
	case strings.Contains(o.Via, "://"):
		return HTTP(o.Via, o.HTTP)
	}
	return Folder(o.Via), nil
}
