package kubeapi

import (
	"regexp"
	"strings"
	"testing"
)

func TestCheckKeepsWhatTheProgramTakes(t *testing.T) {
	for _, c := range []struct {
		program, line, kept string
		minor, findings     int
	}{
		{"kubelet", "-v 2 --max_pods 60", "-v 2 --max_pods 60", 34, 0},
		{"kubelet", "--network-plugin cni --logtostderr --v=2", "--v=2", 34, 2},
		{"kubelet", "--pod-infra-container-image=p", "--pod-infra-container-image=p", 34, 0},
		{"kubelet", "--pod-infra-container-image=p", "", 35, 1},
		{"kubelet", "--feature-gates RemoveSelfLink=true,AllBeta=true", "--feature-gates=AllBeta=true", 30, 1},
		{"kubelet", "--feature-gates=RemoveSelfLink=true", "--feature-gates=RemoveSelfLink=true", 29, 0},
		{"kubelet", "--from-the-future", "--from-the-future", 40, 1},
		{"etcd", "--logtostderr", "--logtostderr", 34, 0},
	} {
		kept, findings := CheckFlags(c.program, c.minor, strings.Fields(c.line))
		if strings.Join(kept, " ") != c.kept || len(findings) != c.findings {
			t.Errorf("%s 1.%d %s: kept %q, found %v", c.program, c.minor, c.line, kept, findings)
		}
	}
}

func TestTheTableIsWellFormed(t *testing.T) {
	pattern := regexp.MustCompile(`^(#.*|\[[a-z-]+\]|[\w-]+( (1\.\d\d)?\.\.(1\.\d\d)?)?|)\n$`)
	for line := range strings.Lines(tableFile) {
		if !pattern.MatchString(line) {
			t.Errorf("cannot read %q", line)
		}
	}
}
