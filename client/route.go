package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/site/node"
)

// defaultRoute is the Transport by which a node reaches its hub unless told otherwise. It asks
// the node at each exchange, since the last may have brought other addresses.
type defaultRoute struct {
	site    *node.Node
	options HTTPOptions
	// http is the transport to urls.
	http Transport
	urls []string
}

func newDefaultRoute(site *node.Node, options HTTPOptions) (*defaultRoute, error) {
	r := &defaultRoute{site: site, options: options}
	_, err := r.update()
	return r, err
}

// update follows the node's URLs, and returns its folder.
func (r *defaultRoute) update() (folder string, err error) {
	urls, folder := r.site.Route()
	if len(urls) == 0 && folder == "" {
		return "", fmt.Errorf("node %s does not know where its hub is; give a URL or a folder with --via",
			r.site.Name())
	}
	if !slices.Equal(urls, r.urls) {
		r.urls = urls
		r.http, err = overHTTP(urls, r.options)
	}
	return folder, err
}

func (r *defaultRoute) Exchange(ctx context.Context, call *Call) error {
	folder, err := r.update()
	if err != nil {
		return err
	}
	if len(r.urls) == 0 {
		return Folder(folder).Exchange(ctx, call)
	}
	failure := r.http.Exchange(ctx, call)
	if former := r.site.FormerURLs(); len(former) > 0 {
		transport, err := overHTTP(former, r.options)
		if err != nil {
			return errors.Join(failure, err)
		}
		failure = fallBack(ctx, call, failure, transport, "the hub's former address")
	}
	if folder != "" {
		failure = fallBack(ctx, call, failure, Folder(folder), folder)
	}
	return failure
}

func (r *defaultRoute) wait(ctx context.Context, waiter comms.Waiter) (comms.News, error) {
	folder, err := r.update()
	if err != nil {
		return "", err
	}
	if len(r.urls) == 0 {
		return waitOn(ctx, Folder(folder), waiter)
	}
	return waitOn(ctx, r.http, waiter)
}

// fallBack tries another transport after a failure that is not a refusal by the hub. It
// returns the outcome, and warns of the first failure unless the outcome includes it.
func fallBack(ctx context.Context, call *Call, failure error, other Transport, place string) error {
	if failure == nil || comms.RestrictionIn(failure) != "" || ctx.Err() != nil {
		return failure
	}
	err := other.Exchange(ctx, call)
	if err != nil && comms.RestrictionIn(err) == "" {
		return errors.Join(failure, err)
	}
	call.warn(fmt.Errorf("%w; went through %s instead", failure, place))
	return err
}
