package textfile

import (
	"encoding/pem"

	"github.com/waybill-dev/waybill/problem"
)

// ReadCertificates returns the certificates in a PEM file, of which there must be at least one.
// It drops every other block, so that a private key in the same file is not copied along with them.
func ReadCertificates(file string) (certificates []byte, problems problem.List) {
	text, problems := ReadFile(file, 1<<20)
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
