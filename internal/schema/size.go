package schema

import (
	"errors"
	"strconv"
)

const (
	// maxSubschemas bounds the time to compile a schema, which grows with the square of their number.
	maxSubschemas = 5_000
	// maxPathBytes bounds its memory, because the compiler keeps several copies of the path to each subschema.
	maxPathBytes = 1 << 20
)

// CheckSize refuses a decoded schema that would take long to compile. Every object and every boolean counts as a
// subschema, because a $ref can point to any of them. Like that of Decode, its error lacks a subject.
func CheckSize(document any) error {
	var total size
	total.add(document, 0)
	switch {
	case total.subschemas > maxSubschemas:
		return errors.New("has more than 5,000 subschemas, counting every object, true and false")
	case total.pathBytes > maxPathBytes:
		return errors.New("nests too many long names: the paths to its subschemas take more than 1 MiB in all")
	}
	return nil
}

type size struct{ subschemas, pathBytes int }

func (s *size) add(value any, pathBytes int) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			s.add(item, pathBytes+len("/")+len(strconv.Itoa(i)))
		}
		return
	case map[string]any:
		for name, member := range value {
			s.add(member, pathBytes+len("/")+len(name))
		}
	case bool:
	default:
		return
	}
	s.subschemas++
	s.pathBytes += pathBytes
}
