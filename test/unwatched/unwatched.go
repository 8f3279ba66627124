// Package unwatched keeps objects out of the tests' own caches, for a benchmark that has too many to cache again.
package unwatched

import "k8s.io/apimachinery/pkg/labels"

// Label marks such an object, with any value.
const Label = "test.parley.dev/unwatched"

// Selector matches every other object.
func Selector() labels.Selector {
	selector, _ := labels.Parse("!" + Label) // the label is valid
	return selector
}
