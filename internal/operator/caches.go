package operator

import (
	"context"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

func cacheOptions(namespaces []string, program Program) cache.Options {
	caches := cache.Options{
		ByObject: program.Caches,
		NewInformer: func(
			source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
		) toolscache.SharedIndexInformer {
			i := &informer{source: toolscache.ToListerWatcherWithContext(source), slim: program.Slim}
			i.SharedIndexInformer = toolscache.NewSharedIndexInformer(
				&toolscache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.watch}, kind, resync, indexers)
			return i
		},
	}
	if len(namespaces) > 0 {
		caches.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			caches.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return caches
}

// informer shrinks each object as it arrives, so that no list sets the program's peak of memory.
type informer struct {
	toolscache.SharedIndexInformer
	source toolscache.ListerWatcherWithContext
	slim   func(object any)
}

// SetTransform is called by controller-runtime for every informer, with the cache's transform, which is nil.
func (i *informer) SetTransform(toolscache.TransformFunc) error {
	return i.SharedIndexInformer.SetTransform(func(object any) (any, error) {
		i.shrink(object)
		return object, nil
	})
}

func (i *informer) shrink(object any) {
	// A write would race with readers of an object that comes a second time.
	stored, ok := object.(metav1.Object)
	if !ok || stored.GetManagedFields() == nil {
		return
	}
	stored.SetManagedFields(nil)
	if i.slim != nil {
		i.slim(object)
	}
	// A relist holds every object twice until it ends. One that has not changed shares the cached one's memory.
	cached, found, _ := i.GetStore().Get(object)
	if found && cached.(metav1.Object).GetResourceVersion() == stored.GetResourceVersion() && reflect.DeepEqual(cached, object) {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(cached).Elem())
	}
}

func (i *informer) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return throughOutage(ctx, func() (watch.Interface, error) { return i.source.WatchWithContext(ctx, options) })
}

// list is for an API server that cannot stream a list. It asks for the latest version in pages, because
// client-go's own choice of version and limit would get all objects in one answer.
func (i *informer) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := throughOutage(ctx, func() (runtime.Object, error) { return i.source.ListWithContext(ctx, options) })
		if err != nil {
			return nil, err
		}
		return page, meta.EachListItem(page, func(object runtime.Object) error {
			i.shrink(object)
			return nil
		})
	})
	// A list that outlasts its version starts again. The default would ask for everything in one answer, which may not fit in memory.
	pages.FullListIfExpired = false
	all, _, err := pages.ListWithAlloc(ctx, metav1.ListOptions{})
	return all, err
}
