package helm

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A Call is a template's call of a function that is random or reads the clock.
type Call struct {
	Func string

	function reflect.Value
	args     []reflect.Value
}

// A Result is what a Call returns: text, or a certificate with its private key.
type Result struct {
	Text string `json:"text,omitempty"`
	Key  string `json:"key,omitempty"`
}

// A Source answers the Calls of one rendering, in their order.
type Source func(Call) (Result, error)

// certificate has the fields of sprig's type of that name.
type certificate struct{ Cert, Key string }

func randomFunctions() []string {
	return []string{
		"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
		"bcrypt", "htpasswd", "encryptAES", "genPrivateKey",
		"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	}
}

// IsCertificate reports whether the call generates a certificate, so that its result has a Key.
func (c Call) IsCertificate() bool {
	return strings.HasPrefix(c.Func, "gen") && c.Func != "genPrivateKey"
}

// Passwords returns the arguments that the call hashes or encrypts.
func (c Call) Passwords() []string {
	switch c.Func {
	case "bcrypt":
		return []string{c.args[0].String()}
	case "htpasswd":
		return []string{c.args[1].String()}
	case "encryptAES":
		return []string{c.args[0].String(), c.args[1].String()}
	}
	return nil
}

// Real is the Source that behaves as Helm does, with real random values and the real clock.
func Real(c Call) (Result, error) {
	if c.Func == "now" {
		return Result{Text: time.Now().UTC().Format(time.RFC3339Nano)}, nil
	}
	out := c.function.Call(c.args)
	if len(out) == 2 && !out[1].IsNil() {
		return Result{}, out[1].Interface().(error)
	}
	if c.IsCertificate() {
		made := out[0].Convert(reflect.TypeFor[certificate]()).Interface().(certificate)
		return Result{Text: made.Cert, Key: made.Key}, nil
	}
	return Result{Text: fmt.Sprint(out[0])}, nil
}

// call asks the source, and gives its answer the type that the function has in Helm.
func (f *functions) call(name string, args []any) (any, error) {
	c, err := f.newCall(name, args)
	if err != nil {
		return nil, err
	}
	result, err := f.source(c)
	switch {
	case err != nil:
		f.err = fmt.Errorf("%s: %w", name, err)
		return nil, f.err
	case c.IsCertificate():
		return certificate{Cert: result.Text, Key: result.Key}, nil
	case name == "randInt":
		return strconv.Atoi(result.Text)
	}
	return result.Text, nil
}

// newCall checks the arguments, so that a call which would fail at a site fails in the build.
func (f *functions) newCall(name string, args []any) (Call, error) {
	c := Call{Func: name, function: reflect.ValueOf(f.sprig[name])}
	signature := c.function.Type()
	if len(args) != signature.NumIn() {
		return c, fmt.Errorf("%s takes %d arguments, not %d", name, signature.NumIn(), len(args))
	}
	for i, arg := range args {
		value, want := reflect.ValueOf(arg), signature.In(i)
		switch {
		case arg == nil && want.Kind() == reflect.Slice:
			value = reflect.Zero(want)
		case arg != nil && value.Kind() == want.Kind() && value.CanConvert(want):
			value = value.Convert(want)
		default:
			return c, fmt.Errorf("%s wants a %s, not a %T", name, want, arg)
		}
		c.args = append(c.args, value)
	}
	return c, nil
}

// buildCustomCert replaces sprig's function of that name, which cannot parse a stand-in.
func (f *functions) buildCustomCert(encodedCert, encodedKey string) (certificate, error) {
	cert, certErr := base64.StdEncoding.DecodeString(encodedCert)
	key, keyErr := base64.StdEncoding.DecodeString(encodedKey)
	if certErr == nil && keyErr == nil && (isStandIn(string(cert)) || isStandIn(string(key))) {
		return certificate{Cert: string(cert), Key: string(key)}, nil
	}
	c, err := f.newCall("buildCustomCert", []any{encodedCert, encodedKey})
	if err != nil {
		return certificate{}, err
	}
	err, _ = c.function.Call(c.args)[1].Interface().(error)
	return certificate{Cert: string(cert), Key: string(key)}, err
}
