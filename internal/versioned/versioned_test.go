package versioned

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestTheVersionIsCheckedBeforeTheRest(t *testing.T) {
	format := Format{Field: "format", Newest: 2, Program: "Waybill"}
	var out struct{ Name string }
	if err := format.Unmarshal([]byte(`{"format": 2, "name": "a"}`), &out); err != nil || out.Name != "a" {
		t.Errorf("got %+v, %v", out, err)
	}
	for text, want := range map[string]string{
		`{"format": 3, "name": []}`: "it has format 3, which is newer than format 2 that this Waybill reads; upgrade Waybill",
		`{"format": 2, "name": []}`: "cannot unmarshal array",
		`{"format": 0}`:             "format 0 does not exist",
		`{"name": "a"}`:             `"format" is missing`,
		`{"format": 3`:              "unexpected end",
	} {
		err := format.Unmarshal([]byte(text), &out)
		if !strings.Contains(fmt.Sprint(err), want) || errors.Is(err, ErrNewer) != strings.Contains(want, "newer") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
