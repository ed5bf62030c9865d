package config

import (
	"encoding/pem"

	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// None stands in place of a CA file or an auth file, and clears what the host remembers.
const None = "none"

// ImageAccess returns how the agent and the runtimes reach registries.
func (c Config) ImageAccess() (node.ImageAccess, error) {
	access := node.ImageAccess{Mirror: c.ImageMirror, NoCA: c.CAFile == None, NoLogin: c.AuthFile == None}
	if c.PlainHTTP != nil {
		access.PlainHTTP, access.NoPlainHTTP = *c.PlainHTTP, !*c.PlainHTTP
	}
	var problems, more problem.List
	if c.AuthFile != "" && !access.NoLogin {
		access.Keychain, problems = authfile.Read(c.AuthFile)
	}
	if c.CAFile != "" && !access.NoCA {
		access.CA, more = readCertificates(c.CAFile)
	}
	problems.Add(more...)
	return access, problems.Err()
}

// readCertificates leaves out all else, such as a private key, since every user can read the copies.
func readCertificates(file string) (certificates []byte, problems problem.List) {
	text, problems := textfile.ReadFile(file, maxSize)
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if certificates == nil && !problems.Failed() {
		problems.Add(problem.Errorf(file, "it holds no PEM certificate").WithFix("`openssl x509 -inform der` converts a binary one"))
	}
	return certificates, problems
}
