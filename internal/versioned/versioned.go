// Package versioned reads stored JSON that records the version of its own format.
package versioned

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNewer is wrapped by the error for a document that a newer program wrote.
var ErrNewer = errors.New("newer")

// A Format describes one kind of document. Its versions count from 1.
type Format struct {
	// Field is the top-level field that holds the version, such as "format".
	Field string
	// Newest is the highest version that can be read.
	Newest int
	// Program is what the user must upgrade to read a higher one.
	Program string
}

// Unmarshal is like json.Unmarshal, but checks the version first, because a newer document may not fit the type of out.
// An error that does not wrap ErrNewer means that the document is damaged.
func (f Format) Unmarshal(data []byte, out any) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	var version int
	if err := json.Unmarshal(fields[f.Field], &version); err != nil {
		return fmt.Errorf("its field %q is missing, or is not a whole number", f.Field)
	}
	if err := f.Check(version); err != nil {
		return err
	}
	return json.Unmarshal(data, out)
}

// Check returns an error if a document of that version cannot be read.
func (f Format) Check(version int) error {
	switch {
	case version > f.Newest:
		return fmt.Errorf("it has %s %d, which is %w than %s %d that this %s reads; upgrade %s",
			f.Field, version, ErrNewer, f.Field, f.Newest, f.Program, f.Program)
	case version < 1:
		return fmt.Errorf("%s %d does not exist", f.Field, version)
	}
	return nil
}
