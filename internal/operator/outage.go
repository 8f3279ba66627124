package operator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// outagePoll is how often an API server that is away is asked again.
const outagePoll = time.Second

// throughOutage repeats a request until the API server is there to answer it.
//
// Its callers would retry by themselves, but with a pause that grows: an informer's to a minute, and that of a
// container which exits to five. Every turn would wait for that after the API server was back.
func throughOutage[T any](ctx context.Context, request func() (T, error)) (T, error) {
	for {
		answer, err := request()
		if !away(err) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, err
		case <-time.After(wait.Jitter(outagePoll, 0.5)):
		}
	}
}

func away(err error) bool {
	dial, failed := errors.AsType[*net.OpError](err)
	return failed && dial.Op == "dial" || apierrors.IsServiceUnavailable(err)
}

// AwaitAPIServer returns when the API server answers. A program that lost its lease in an outage starts again during it.
func AwaitAPIServer(ctx context.Context, cluster *rest.Config) error {
	server, err := discovery.NewDiscoveryClientForConfig(cluster)
	if err != nil {
		return fmt.Errorf("configuring the client: %w", err)
	}
	complain := rate.Sometimes{Interval: 30 * time.Second}
	_, _ = throughOutage(ctx, func() ([]byte, error) {
		answer, err := server.RESTClient().Get().AbsPath("/readyz").DoRaw(ctx)
		if apierrors.IsInternalError(err) {
			err = apierrors.NewServiceUnavailable("it is not ready")
		}
		if away(err) {
			complain.Do(func() { slog.Warn("waiting for the API server", "cause", err) })
		}
		return answer, err
	})
	// Any other failure has a better explanation in the request that meets it next.
	return ctx.Err()
}
