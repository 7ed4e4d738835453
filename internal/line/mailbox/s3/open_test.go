package s3

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/testing/s3test"
)

// isolate hides the machine's own settings and credentials from a test.
func isolate(t *testing.T) (credentialsFile string) {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_") {
			t.Setenv(name, "")
		}
	}
	dir := t.TempDir()
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "credentials"))
	return filepath.Join(dir, "credentials")
}

func TestParse(t *testing.T) {
	isolate(t)
	for url, want := range map[string]string{
		"s3://b":                                  "https://s3.amazonaws.com  b ",
		"s3://b/a/c/?region=eu-west-1":            "https://s3.amazonaws.com eu-west-1 b a/c/",
		"s3://b/p?endpoint=store.example:9000":    "https://store.example:9000  b p/",
		"s3://b/p?endpoint=http://127.0.0.1:9000": "http://127.0.0.1:9000  b p/",
		"s3:///p":           "it names no bucket",
		"s3://me:hunter2@b": "credentials belong in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
		"s3://b?regoin=x":   `unknown parameter "regoin"`,
		"s3://b?endpoint=https://store.example/path": "the endpoint must be http or https, a host and perhaps a port",
	} {
		at, err := parse(url)
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Join([]string{at.endpoint.String(), at.region, at.bucket, at.prefix}, " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	file := isolate(t)
	url := s3test.Start(t)
	refused := func(url, want string) error {
		t.Helper()
		_, err := Open(t.Context(), url)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		return err
	}
	_ = refused(strings.Replace(url, "s3://", "s3://no-", 1), "does not exist")

	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	err := refused("s3://satchel?region=us-east-1&endpoint="+gone.URL, gone.URL)
	if !errors.Is(err, mailbox.ErrUnreachable) {
		t.Errorf("a closed port gives %v", err)
	}

	profile := fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n",
		os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"))
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	_ = refused(url, "signature")
	isolate(t)
	_ = refused(url, "no credentials")

	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	if err := os.WriteFile(file, []byte(profile), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), url); err != nil {
		t.Errorf("with a credentials file: %v", err)
	}
}
