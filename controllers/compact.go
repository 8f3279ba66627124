package controllers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/zstd"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

// bulk is the parts of a session that grow with use. The cache keeps those of a hibernated session compressed.
//
// Indexes, event handlers and a List with UnsafeDisableDeepCopy see such a session without them. Every other read has them.
type bulk struct {
	Annotations map[string]string     `json:"annotations"`
	Inbox       []v1alpha1.Turn       `json:"inbox"`
	Approvals   []v1alpha1.Approval   `json:"approvals"`
	Turns       []v1alpha1.TurnStatus `json:"turns"`
}

// Only an invalid option could make either fail.
var (
	compressor, _ = zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

// packed is where a cached session has its compressed bulk.
func packed(session *v1alpha1.AgentSession) *string {
	return &session.SelfLink //nolint:staticcheck // it is free because the API server neither sets nor stores it
}

// compact moves a session's bulk to packed.
func compact(session *v1alpha1.AgentSession) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	// A raw schema or answer must come back byte for byte.
	encoder.SetEscapeHTML(false)
	if encoder.Encode(bulk{session.Annotations, session.Spec.Turns, session.Spec.Approvals, session.Status.Turns}) != nil {
		return
	}
	bulk{}.putIn(session)
	*packed(session) = string(compressor.EncodeAll(text.Bytes(), nil))
}

// expand undoes compact. It only assigns the session's own fields, so a shallow copy of a cached one is safe to pass.
func expand(session *v1alpha1.AgentSession) error {
	if *packed(session) == "" {
		return nil
	}
	var parts bulk
	text, err := decompressor.DecodeAll([]byte(*packed(session)), nil)
	if err == nil {
		err = json.Unmarshal(text, &parts)
	}
	if err != nil {
		return fmt.Errorf("expanding the cached session %s: %w", client.ObjectKeyFromObject(session), err)
	}
	parts.putIn(session)
	*packed(session) = ""
	return nil
}

func (b bulk) putIn(session *v1alpha1.AgentSession) {
	session.Annotations, session.Spec.Turns, session.Spec.Approvals, session.Status.Turns = b.Annotations, b.Inbox, b.Approvals, b.Turns
}

// expandingCache is the manager's cache, and so what its client reads from.
type expandingCache struct{ cache.Cache }

func newExpandingCache(cluster *rest.Config, options cache.Options) (cache.Cache, error) {
	inner, err := cache.New(cluster, options)
	return expandingCache{inner}, err
}

func (c expandingCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Cache.Get(ctx, key, object, options...)
	if session, ok := object.(*v1alpha1.AgentSession); ok && err == nil {
		return expand(session)
	}
	return err
}

func (c expandingCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Cache.List(ctx, list, options...)
	sessions, ok := list.(*v1alpha1.AgentSessionList)
	if shared := new(client.ListOptions).ApplyOptions(options).UnsafeDisableDeepCopy; err != nil || !ok || shared != nil && *shared {
		return err
	}
	for i := range sessions.Items {
		if err := expand(&sessions.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
