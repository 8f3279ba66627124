package operator

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

func cacheOptions(namespaces []string, program Program) cache.Options {
	slim := func(object any) {
		// A write would race with readers of an object that comes a second time.
		stored, ok := object.(metav1.Object)
		if !ok || stored.GetManagedFields() == nil {
			return
		}
		stored.SetManagedFields(nil)
		if program.Slim != nil {
			program.Slim(object)
		}
	}
	caches := cache.Options{
		ByObject: program.Caches, DefaultTransform: func(object any) (any, error) { slim(object); return object, nil },
		NewInformer: func(
			source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
		) toolscache.SharedIndexInformer {
			return pagedInformer(source, kind, resync, indexers, slim)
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

// pagedInformer asks for its first list in pages. For the version "0" the API server sends all at once,
// and that one answer would set the program's peak of memory.
func pagedInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers, slim func(any),
) toolscache.SharedIndexInformer {
	inner := toolscache.ToListerWatcherWithContext(source)
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return throughOutage(ctx, func() (watch.Interface, error) { return inner.WatchWithContext(ctx, options) })
		},
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = ""
			}
			page, err := throughOutage(ctx, func() (runtime.Object, error) { return inner.ListWithContext(ctx, options) })
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, func(object runtime.Object) error {
				slim(object)
				return nil
			})
		},
	}, kind, resync, indexers)
}
