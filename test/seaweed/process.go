package seaweed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"parley.dev/parley/test/daemon"
)

// identities gives one pair of keys every right, and anyone else none.
const identities = `{"identities": [{"name": "tests", "credentials": [{"accessKey": %q, "secretKey": %q}],
	"actions": ["Admin", "Read", "Write", "List"]}]}`

// services each take two ports, for HTTP and for gRPC.
var services = []string{"s3", "master", "volume", "filer"}

// Identities returns the file s3.json.
func (s *Server) Identities() string { return fmt.Sprintf(identities, s.AccessKey, s.SecretKey) }

// Arguments returns those of a weed that runs in a folder with s3.json. Of the eight ports, the first is that of S3.
func Arguments(dir string, ports []int) []string {
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.electionTimeout=100ms", "-master.heartbeatInterval=20ms", "-volume.max=16",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.config=s3.json", "-s3.port.iceberg=0",
	}
	for i, service := range services {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
	}
	return args
}

func (s *Server) run(ctx context.Context, program string) error {
	config := filepath.Join(s.dir, "s3.json")
	if err := os.WriteFile(config, []byte(s.Identities()), 0o600); err != nil {
		return err
	}
	ports, err := freePorts(ctx, 8)
	if err != nil {
		return err
	}
	s.DirectEndpoint = fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	for i, service := range services {
		s.sockets = append(s.sockets, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1]))
	}
	env := []string{"TMPDIR=" + s.dir, "AWS_EC2_METADATA_DISABLED=true"}
	if s.process, err = daemon.Start(s.dir, env, program, Arguments(s.dir, ports)...); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A write that comes before the volume server has joined the master waits for many seconds.
	if err := s.process.Await(ctx, func() error { return hasVolumeServer(ctx, ports[2]) }); err != nil {
		return err
	}
	return s.process.Await(ctx, func() error { return s.createBucket(ctx) })
}

func freePorts(ctx context.Context, n int) (ports []int, err error) {
	if n == 0 {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	// It stays open while the others are chosen, so that all differ.
	defer listener.Close()
	ports, err = freePorts(ctx, n-1)
	return append(ports, listener.Addr().(*net.TCPAddr).Port), err
}

func hasVolumeServer(ctx context.Context, masterPort int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/dir/status", masterPort), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	status, err := io.ReadAll(response.Body)
	if err == nil && !bytes.Contains(status, []byte(`"Url"`)) {
		return errors.New("the master has no volume server")
	}
	return err
}

// createBucket succeeds once the bucket has taken a write, for which SeaweedFS must have made a volume.
func (s *Server) createBucket(ctx context.Context) error {
	client, name, key := s.client(s.DirectEndpoint), aws.String(Bucket), aws.String("ready")
	once := func(options *s3.Options) { options.Retryer = aws.NopRetryer{} }
	_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: name}, once) // the write shows whether it exists
	write := &s3.PutObjectInput{Bucket: name, Key: key, Body: bytes.NewReader(make([]byte, 4096))}
	if _, err := client.PutObject(ctx, write, once); err != nil {
		return err
	}
	_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: name, Key: key})
	return err
}
