package importer

import (
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	// The result has | between labels, and ? after one with a fault.
	for text, want := range map[string]string{
		"a=1,b=2;c=3, d=4,":              "a=1|b=2|c=3|d=4",
		"admission_control_list=X,Y,b=2": "admission_control_list=X,Y|b=2",
		`a="1,b=2",c='x y'`:              "a=1,b=2|c=x y",
		"a=it's,b=2":                     "a=it's|b=2",
		"a=,b=#":                         "a=|b=#",
		"a=1,a=2":                        "a=1,2",

		"kubelet_options=--v=2,candidate=1":                             "kubelet_options=--v=2|candidate=1",
		"kubelet_options=--feature-gates=A=true,B=true,site_rack=1":     "kubelet_options=--feature-gates=A=true,B=true|site_rack=1",
		"kubelet_options=--feature-gates A=true,B=true,kube_tag=v1":     "kubelet_options=--feature-gates A=true,B=true|kube_tag=v1",
		"kubelet_options=--feature-gates=A=true,kubelet_options=B=true": "kubelet_options=--feature-gates=A=true,B=true",
		"kubelet_options=--v=1,kubelet_options=--v=2":                   "kubelet_options=--v=1?",
		"kubelet_options=--node-labels=a=b,zone=c,kube-tag=v1":          "kubelet_options=--node-labels=a=b,zone=c|kube-tag=v1",
		"kubelet_options=--node-labels=a=b,availability_zone=c":         "kubelet_options=--node-labels=a=b?|availability_zone=c",
		"kubelet_options=--node-labels=a=b;availability_zone=c":         "kubelet_options=--node-labels=a=b|availability_zone=c",
		"kubelet_options=--register-with-taints=a:NoSchedule,b=c:NoExecute": "kubelet_options=" +
			"--register-with-taints=a:NoSchedule,b=c:NoExecute",

		// No part of a password may come out as a label.
		"http_proxy=http://me:a,b=c@proxy:3128,d=4": "http_proxy=http://me:a,b=c@proxy:3128|d=4",
		"grafana_admin_passwd=a,b=c,kube_tag=v1":    "grafana_admin_passwd=a,b=c|kube_tag=v1",
	} {
		settings, problems := SplitLabels("--labels", []string{text}, known)
		var got []string
		for _, s := range settings {
			if s.Err != nil {
				s.Value += "?"
			}
			got = append(got, s.Name+"="+s.Value)
		}
		if strings.Join(got, "|") != want || problems.Failed() {
			t.Errorf("%s gives %q, want %s; %v", text, got, want, problems)
		}
	}
}

func TestALabelOnItsOwnLineKeepsItsCommas(t *testing.T) {
	const options = "--node-labels=tier=web,site_rack=r12"
	settings, problems := SplitLabels("--labels", []string{"kubelet_options=" + options, "kube_tag=v1"}, known)
	if len(settings) != 2 || settings[0].Value != options || settings[0].Err != nil || problems != nil {
		t.Errorf("got %v; %v", settings, problems)
	}
}
