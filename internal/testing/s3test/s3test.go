// Package s3test starts a throwaway S3 server, SeaweedFS, for tests.
package s3test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	host      = "127.0.0.1"
	bucket    = "satchel"
	region    = "us-east-1"
	accessKey = "satchel-test"
	secretKey = "satchel-test-secret"
)

// Start runs a server on loopback until the test ends, and returns the URL of
// an empty mailbox on it. It puts the credentials into the environment, so the
// test cannot be parallel. Without weed on PATH it skips the test, or fails it
// if SATCHEL_TEST_ALL is set.
func Start(t testing.TB) (url string) {
	t.Helper()
	weed, err := exec.LookPath("weed")
	if err != nil {
		const missing = "this test needs SeaweedFS: put its program weed on PATH"
		if os.Getenv("SATCHEL_TEST_ALL") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", accessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
	t.Setenv("AWS_SESSION_TOKEN", "")

	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	ports := freePorts(t, 8)
	cmd := exec.Command(weed, "-logtostderr", "server", "-dir=.", "-ip="+host, "-ip.bind="+host,
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
		"-volume.max=64", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.ip.bind="+host, "-s3.localSocket=s3.sock", "-s3.port.iceberg=0")
	services := []string{"s3", "master", "volume", "filer"}
	for i, service := range services {
		cmd.Args = append(cmd.Args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
	}
	// With no other identity, the server takes these two as its administrator's.
	cmd.Env = []string{"HOME=" + dir, "AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey}
	// A young server stalls for 15 seconds before it makes a second volume.
	cmd.Env = append(cmd.Env, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1")
	cmd.Dir = dir
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		for i, service := range services { // no flag moves these sockets
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", service, ports[2*i+1]))
		}
	})

	endpoint := net.JoinHostPort(host, ports[0])
	if err := awaitBucket(t.Context(), endpoint); err != nil {
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("SeaweedFS did not start: %v\n%s", err, output)
	}
	return fmt.Sprintf("s3://%s/mailbox?endpoint=http://%s&region=%s", bucket, endpoint, region)
}

func freePorts(t testing.TB, n int) []string {
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports
}

// awaitBucket makes the bucket, and returns once the server can store in it.
func awaitBucket(ctx context.Context, endpoint string) error {
	client, err := minio.New(endpoint, &minio.Options{
		Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: region, MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 90*time.Second)
	defer cancel()
	// A young server takes one object at once, and may stall over the second.
	for stored := 0; ; {
		_ = client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // an earlier try may have made it
		_, err := client.PutObject(ctx, bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		if err == nil {
			stored++
		}
		if stored == 2 || ctx.Err() != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
