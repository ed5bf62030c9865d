package helm

import (
	"crypto/sha3"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"reflect"
	"slices"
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

// StandIn returns a deterministic replacement for the call's result. It has the right shape, and depends only on the call and its index
// in the rendering. Anyone can compute it, so it must never reach a cluster as a secret. If other is set, StandIn returns a second
// replacement, which differs from the first in every character that would be random.
func (c Call) StandIn(index int, other bool) Result {
	seed := fmt.Append(nil, c.Func, index)
	for _, arg := range c.args {
		seed = fmt.Appendf(seed, " %q", fmt.Sprint(arg))
	}
	s := standIn{seed: seed}
	if other {
		s.shift = 1
	}
	const letters, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
	switch c.Func {
	case "now":
		return Result{Text: []string{"2001-02-03T04:05:06.111111111Z", "2132-11-24T17:48:39.222222222Z"}[s.shift]}
	case "randAlphaNum", "randAlpha", "randAscii":
		return Result{Text: s.text(letters, c.args[0].Int())}
	case "randNumeric":
		return Result{Text: s.text(digits[1:], c.args[0].Int())}
	case "randBytes":
		return Result{Text: base64.StdEncoding.EncodeToString([]byte(s.text(letters, c.args[0].Int())))}
	case "randInt":
		least, limit := c.args[0].Int(), c.args[1].Int()
		return Result{Text: strconv.FormatInt([]int64{least, limit - 1}[s.shift], 10)}
	case "uuidv4":
		hex := s.text(digits+"abcdef", 30)
		return Result{Text: hex[:8] + "-" + hex[8:12] + "-4" + hex[12:15] + "-8" + hex[15:18] + "-" + hex[18:]}
	case "shuffle":
		runes := []rune(c.args[0].String())
		first := min(s.shift, len(runes))
		return Result{Text: string(slices.Concat(runes[first:], runes[:first]))}
	case "bcrypt":
		return Result{Text: "$2a$10$" + s.text(letters, 53)}
	case "htpasswd":
		return Result{Text: c.args[0].String() + ":$2a$10$" + s.text(letters, 53)}
	case "encryptAES":
		return Result{Text: s.text(letters, 64)}
	case "genPrivateKey":
		return Result{Text: s.pem("PRIVATE KEY")}
	}
	return Result{Text: s.pem("CERTIFICATE"), Key: s.pem("PRIVATE KEY")}
}

type standIn struct {
	seed  []byte
	shift int
}

// maxStandInLength is the size limit of a Secret.
const maxStandInLength = 1 << 20

func (s standIn) text(alphabet string, length int64) string {
	text := sha3.SumSHAKE128(s.seed, int(min(max(length, 0), maxStandInLength)))
	for i, b := range text {
		text[i] = alphabet[(int(b)+s.shift)%len(alphabet)]
	}
	return string(text)
}

// standInMark starts the content of each PEM block that is a stand-in. Its length is a multiple of three.
const standInMark = "waybill stand-in, "

func (s standIn) pem(blockType string) string {
	content := sha3.SumSHAKE128(fmt.Append(nil, s.seed, s.shift, blockType), 48)
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: append([]byte(standInMark), content...)}))
}

func isStandIn(text string) bool {
	return strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(standInMark)))
}

// StandIns answers calls with stand-ins, and records them.
type StandIns struct {
	// Other reports whether the text or the key of the call at an index is to be the second stand-in. If it is nil, none is.
	Other func(index int, key bool) bool
	// Calls and Results have an entry for each call.
	Calls   []Call
	Results []Result
}

// OtherStandIns returns a source whose every result differs from that of a zero StandIns.
func OtherStandIns() *StandIns { return &StandIns{Other: func(int, bool) bool { return true }} }

// Answer is a Source.
func (s *StandIns) Answer(c Call) (Result, error) {
	i := len(s.Calls)
	result := c.StandIn(i, s.Other != nil && s.Other(i, false))
	result.Key = c.StandIn(i, s.Other != nil && s.Other(i, true)).Key
	s.Calls, s.Results = append(s.Calls, c), append(s.Results, result)
	return result, nil
}
