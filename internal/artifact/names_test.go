package artifact

import "testing"

func TestIsPrefix(t *testing.T) {
	for name, want := range map[string]bool{
		"registry.example.com": true, "Registry:5000/k8s/a__b": true, "[::1]:5000/k8s": true,
		"": false, "host/": false, "host/K8s": false, "host/../a": false, "host/a:1": false, "user:password@host": false,
	} {
		if got := IsPrefix(name); got != want {
			t.Errorf("IsPrefix(%q) = %t", name, got)
		}
	}
}
