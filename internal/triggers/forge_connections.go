package triggers

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/triggers/plan"
)

// These spare the bot's rate limit, which many triggers may share. A refused request counts against it too.
const (
	recheckForge   = 5 * time.Minute
	recheckRefusal = time.Minute
)

// connections keeps each trigger's repository open until its spec or its Secrets change.
type connections struct {
	secrets *Secrets
	open    *cache.LRUExpireCache
}

type connectionKey struct {
	spec                     specVersion
	credential, certificates [sha256.Size]byte
}

type connection struct {
	*forge.Repository
	checked atomic.Pointer[verdict]
}

// verdict is the result of a check, and how long it holds.
type verdict struct {
	err   error
	until time.Time
}

func newConnections(secrets *Secrets) *connections {
	return &connections{secrets, cache.NewLRUExpireCache(1024)}
}

// get makes no call to the forge. Its error is a *Problem.
func (c *connections) get(ctx context.Context, trigger *plan.Trigger) (*connection, error) {
	spec := trigger.Spec.Forge
	ref := spec.TokenSecretRef
	if spec.App != nil {
		ref = &spec.App.PrivateKeySecretRef
	}
	credential, err := c.secrets.Get(ctx, trigger.Namespace, *ref)
	var certificates []byte
	if err == nil && spec.CASecretRef != nil {
		certificates, err = c.secrets.Get(ctx, trigger.Namespace, *spec.CASecretRef)
	}
	if err != nil {
		return nil, err
	}
	key := connectionKey{versionOf(trigger), sha256.Sum256(credential), sha256.Sum256(certificates)}
	if cached, ok := c.open.Get(key); ok {
		return cached.(*connection), nil
	}

	config := forge.Config{Type: string(spec.Type), URL: spec.URL, APIURL: spec.APIURL}
	if config.HTTP, err = NewHTTPClient(certificates); err != nil {
		return nil, err
	}
	if spec.App != nil {
		config.App = &forge.App{ID: spec.App.ID, PrivateKey: func() ([]byte, error) { return credential, nil }}
	} else {
		config.Token = func() (string, error) { return string(credential), nil }
	}
	repository, err := forge.Open(config)
	if err != nil {
		return nil, &Problem{v1alpha1.ReasonSpecInvalid, "spec.forge: " + err.Error()}
	}
	opened := &connection{Repository: repository}
	c.open.Add(key, opened, 24*time.Hour)
	return opened, nil
}

// check reports whether the forge knows the bot, and shows it the repository.
func (c *connection) check(ctx context.Context) error {
	if last := c.checked.Load(); last != nil && time.Now().Before(last.until) {
		return last.err
	}
	_, err := c.Bot(ctx)
	if err == nil {
		_, err = c.DefaultBranch(ctx)
	}
	switch failure, failed := errors.AsType[*forge.Error](err); {
	case !failed:
		c.checked.Store(&verdict{err, time.Now().Add(recheckForge)})
	case failure.Status/100 == 4:
		c.checked.Store(&verdict{err, time.Now().Add(recheckRefusal)})
	}
	return err
}
