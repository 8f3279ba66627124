package liveapi

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/runner/journal"
	runnerapi "parley.dev/parley/internal/runner/liveapi"
)

// fixture is the manager's routes for one session, with a real runner's handler and a bucket in memory.
type fixture struct {
	*author
	client.Reader
	server  *Server
	url     string
	objects *blob.Bucket
	wakes   atomic.Int64

	mu      sync.Mutex
	session v1alpha1.AgentSession
	// began, if it is set, is the session as a request first sees it.
	began *v1alpha1.AgentSession
}

type readable struct {
	runnerapi.Session
	journal *journal.Journal
}

func (r readable) Readable() *journal.Journal { return r.journal }

func newFixture(a *author) *fixture {
	f := &fixture{author: a, objects: memblob.OpenBucket(nil)}
	f.session.ObjectMeta = metav1.ObjectMeta{Namespace: "default", Name: "hello", UID: "uid", ResourceVersion: "1"}
	f.session.Spec.IdleTimeout = &metav1.Duration{}
	runner := httptest.NewServer((&runnerapi.Server{Session: readable{journal: a.journal}, Rest: rest()}).Handler())
	a.t.Cleanup(runner.Close)
	f.server = &Server{
		Live: f, Cache: f, histories: newHistories(bucket.New(f.objects)),
		transport: &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, runner.Listener.Addr().String())
		}},
		Wake: func(context.Context, *v1alpha1.AgentSession, string) error {
			f.wakes.Add(1)
			return nil
		},
	}
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.HandleFunc(route.method+" /"+route.path, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			session := f.session.DeepCopy()
			if f.began != nil {
				session = f.began
			}
			f.mu.Unlock()
			fail(w, route.serve(&call{Server: f.server, w: w, r: r, session: session, timeout: shortTimeout}))
		})
	}
	manager := httptest.NewServer(mux)
	a.t.Cleanup(manager.Close)
	f.url = manager.URL + "/"
	return f
}

var rest = sync.OnceValue(idle.NewRest)

// Get stands for the API server and the cache.
func (f *fixture) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch object := object.(type) {
	case *v1alpha1.AgentSession:
		f.session.DeepCopyInto(object)
	case *corev1.Pod:
		object.UID, object.Status.PodIP = "pod", "127.0.0.1"
		object.OwnerReferences = []metav1.OwnerReference{{UID: f.session.UID, Controller: new(true)}}
	}
	return nil
}

func (f *fixture) change(edit func(*v1alpha1.AgentSession)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit(&f.session)
	version, _ := strconv.Atoi(f.session.ResourceVersion)
	f.session.ResourceVersion = strconv.Itoa(version + 1)
	f.server.changes.handler().OnUpdate(nil, &f.session)
}

// lag has requests begin with the session as it is now, whatever happens to it later.
func (f *fixture) lag() { f.change(func(s *v1alpha1.AgentSession) { f.began = s.DeepCopy() }) }

func (f *fixture) wake() {
	id, seq := f.state()
	f.change(func(s *v1alpha1.AgentSession) {
		s.Status = v1alpha1.AgentSessionStatus{PodName: "pod", JournalID: id, JournalSequence: seq}
	})
}

func (f *fixture) rendered() []byte {
	var data bytes.Buffer
	require.NoError(f.t, runnerapi.WriteHistory(f.t.Context(), &data, f.journal))
	return data.Bytes()
}

func (f *fixture) hibernate() *bucket.Manifest {
	id, seq := f.state()
	return f.store(f.rendered(), history.Journal{ID: id, Seq: seq}, "")
}

func (f *fixture) store(data []byte, of history.Journal, owner string) (m *bucket.Manifest) {
	b := bucket.New(f.objects)
	m = &bucket.Manifest{Namespace: "default", Session: "uid", ID: fmt.Sprint(f.Int()), Owner: owner, JournalID: of.ID, JournalSeq: of.Seq}
	var err error
	m.History, err = b.Write(f.t.Context(), m, "history", bytes.NewReader(data))
	require.NoError(f.t, err)
	require.NoError(f.t, b.Commit(f.t.Context(), m))
	f.change(func(s *v1alpha1.AgentSession) {
		s.Status = v1alpha1.AgentSessionStatus{
			JournalID: of.ID, JournalSequence: of.Seq,
			Hibernation: &v1alpha1.HibernationStatus{State: v1alpha1.HibernationHibernated, Snapshot: m.Status()},
		}
	})
	return m
}

func (f *fixture) request(method, target string) *http.Response {
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+target, http.NoBody)
	require.NoError(f.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	return response
}

// answer returns the status, the media type and the body, without heartbeats.
func (f *fixture) answer(target string) string {
	response := f.request(http.MethodGet, target)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return fmt.Sprintf("%d %s\n%s", response.StatusCode, response.Header.Get("Content-Type"), withoutHeartbeats(body))
}

func withoutHeartbeats(stream []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(stream, []byte(":\n\n")), []byte("\n:\n\n"), []byte("\n"))
}
