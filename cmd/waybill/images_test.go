package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/test/errkind"
)

// podServer stands in for an API server that has one pod for each image, and gives one on each page.
func podServer(t *testing.T, images ...string) (kubeconfig string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
		if i := len(r.URL.Query().Get("continue")); r.URL.Path == "/api/v1/pods" {
			list.Items = []corev1.Pod{{
				ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: fmt.Sprint("pod-", i)},
				Spec:       corev1.PodSpec{InitContainers: []corev1.Container{{Image: images[i]}}},
			}}
			list.Continue = strings.Repeat("x", (i+1)%len(images))
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(list); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	return writeTemporary(t, "{current-context: c, contexts: [{name: c, context: {cluster: c}}], "+
		"clusters: [{name: c, cluster: {server: '"+server.URL+"'}}]}")
}

func writeTemporary(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestImagesComparesWithATrialCluster(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	release := writeTemporary(t, "apiVersion: waybill.dev/v1\nkind: Release\nname: demo\nversion: 1.0.0\nbase: none\n"+
		"images: ['busybox:1', 'a.example.com/web:1"+digest+"']\n")
	run := func(kubeconfig string, args ...string) (string, errkind.Kind) {
		var out bytes.Buffer
		cmd := newImages()
		cmd.SilenceUsage = true
		cmd.SetOut(&out)
		cmd.SetErr(io.Discard)
		cmd.SetArgs(append([]string{release, "--kubeconfig", kubeconfig}, args...))
		err := cmd.ExecuteContext(t.Context())
		return out.String(), errkind.Of(err)
	}
	carried := podServer(t, "busybox:1", "a.example.com/web"+digest, "site.example.com/k8s/docker.io/library/busybox:1")
	if out, code := run(carried, "--image-prefix", "oci://site.example.com/k8s/"); out != "" || code != errkind.None {
		t.Errorf("with every image carried, it ends with %s and prints:\n%s", code, out)
	}
	if _, code := run(carried, "--namespace", "typo"); code != errkind.BadInput {
		t.Errorf("with a namespace that has no pod, it ends with %s", code)
	}
	other := "a.example.com/web:1@sha256:" + strings.Repeat("b", 64)
	out, code := run(podServer(t, "busybox:1", "busybox:2", other))
	if want := other + "\n     run by apps/pod-2\nbusybox:2\n     run by apps/pod-1\n"; out != want || code != errkind.Refused {
		t.Errorf("it ends with %s and prints:\n%s\nwant a refusal and:\n%s", code, out, want)
	}
}
