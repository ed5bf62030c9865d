package system

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/problem"
)

// maxKubeletLag is how many minor versions Kubernetes lets a kubelet be behind the API server.
const maxKubeletLag = 3

// CheckSkew implements Host. It makes a request only if the minor version changes.
func (l *Live) CheckSkew(ctx context.Context, from, to string, server desired.APIServer) problem.List {
	old, hadVersion := minor(from)
	next, hasVersion := minor(to)
	if server.URL == "" || !hasVersion || (hadVersion && old == next) {
		return nil
	}
	version, err := l.apiVersion(ctx, server)
	api, known := minor(version)
	unreachable := errors.As(err, new(*url.Error)) && !errors.As(err, new(*tls.CertificateVerificationError))
	var p problem.Problem
	switch {
	case hadVersion && next > old && unreachable:
		p = problem.Errorf(server.Fact, "the API server does not answer, so a node of %s may be newer than it: %v", to, err).
			WithFix("apply again when it answers").WithHint(problem.Hint{To: "skip this check", Use: "AllowSkew"})
	case err != nil:
		p = problem.Warnf(server.Fact, "the API server's version is unknown, so skew is not checked: %v", err)
	case known && next > api:
		p = problem.Errorf(server.Fact, "a node of %s must not be newer than its API server, which is %s", to, version).
			WithFix("upgrade the control plane first")
	case known && next < api-maxKubeletLag:
		p = problem.Errorf(server.Fact, "a node of %s is too far behind its API server, which is %s", to, version).
			WithFix("apply a release of 1.%d or later", api-maxKubeletLag)
	default:
		return nil
	}
	return problem.List{p.WithLabel("version skew")}
}

func minor(version string) (int, bool) {
	v, err := semver.NewVersion(version)
	if err != nil {
		return 0, false
	}
	return int(v.Minor()), true
}

// apiVersion asks for the version anonymously, which an API server allows by default.
func (l *Live) apiVersion(ctx context.Context, server desired.APIServer) (string, error) {
	authority, err := l.disk.ReadFile(server.CAFile, maxCertificateSize)
	if err != nil {
		return "", err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	answer, err := get(ctx, strings.TrimSuffix(server.URL, "/")+"/version", &tls.Config{RootCAs: roots})
	if err != nil {
		return "", err
	}
	var version struct{ GitVersion string }
	err = json.Unmarshal(answer, &version)
	return version.GitVersion, err
}
