package s3

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/line/mailbox"
)

// stallingStore returns a mailbox in a store that stops at any name with "stall" in it.
func stallingStore(t *testing.T) mailbox.Mailbox {
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	ended := make(chan struct{})
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		switch name := r.URL.String(); {
		case strings.Contains(name, "full"):
			w.WriteHeader(http.StatusInsufficientStorage)
		case !strings.Contains(name, "stall"):
			_, _ = io.WriteString(w, "<ListBucketResult></ListBucketResult>")
		case r.Method == http.MethodGet:
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, "<ListBucketResult>")
			http.NewResponseController(w).Flush()
			<-ended
		default:
			<-ended
		}
	}))
	t.Cleanup(store.Close)
	t.Cleanup(func() { close(ended) })
	box, err := open(t.Context(), "s3://files?region=here&endpoint="+store.URL, 500*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	return box
}

func TestATransferThatStandsStillEnds(t *testing.T) {
	box, ctx := stallingStore(t), t.Context()
	for name, transfer := range map[string]func() error{
		"get": func() error {
			content, err := box.Get(ctx, "up/stall", 0)
			if err != nil {
				return errors.New("the answer did not even begin")
			}
			defer content.Close()
			_, err = io.ReadAll(content)
			return err
		},
		"list": func() error {
			_, err := box.List(ctx, "stall")
			return err
		},
		"put":    func() error { return box.Put(ctx, "up/stall", 32<<20, bytes.NewReader(make([]byte, 32<<20))) },
		"answer": func() error { return box.Put(ctx, "up/stall", 1<<19, bytes.NewReader(make([]byte, 1<<19))) },
	} {
		t.Run(name, func(t *testing.T) {
			if err := transfer(); !errors.Is(err, mailbox.ErrUnreachable) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAFullStoreIsWithinReach(t *testing.T) {
	err := stallingStore(t).Put(t.Context(), "up/full", 1, strings.NewReader("x"))
	if err == nil || errors.Is(err, mailbox.ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}
