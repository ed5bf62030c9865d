package main

import (
	"fmt"
	"time"
)

const header = "apiVersion: waybill.dev/v1\nkind: Release\nversion: 1.0.0\n"

// full has every component that can be on beside the others.
const full = header + `name: full
overlays: [ha]
labels:
  kube_tag: v1.34.3
  container_infra_prefix: registry.example.com/k8s/
  network_driver: canal
  api_proxy_enabled: true
  auto_healing_enabled: true
  auto_scaling_enabled: true
  cloud_provider_enabled: true
  volume_driver: cinder
  ingress_controller: octavia
  keystone_auth_enabled: true
  kube_dashboard_enabled: true
  monitoring_enabled: true
  node_local_dns_enabled: true
  dex_enabled: true
  oidc_issuer_url: https://dex.example.com:32000
  oidc_client_id: kubernetes
`

// pipeline does less than Waybill: it renders no host file, pins no image and checks nothing.
const pipeline = `rm -rf work && mkdir -p work/chart/templates && cd work
cp -r "$ROOT/overlays/ha" .
printf 'components: [ha]\nresources:\n' >kustomization.yaml
for folder in ../extracted/manifests/*/; do
	name=$(basename "$folder")
	helm template "$name" "$ROOT/charts/$name" --namespace kube-system --include-crds --kube-version 1.34.3 >"$name.yaml"
	echo "- $name.yaml" >>kustomization.yaml
done
kustomize build . >chart/templates/objects.yaml
printf 'apiVersion: v2\nname: full\nversion: 1.0.0\n' >chart/Chart.yaml
helm package chart
tar -czf bundle.tar.gz chart/templates`

func (b *bench) fullRelease() (ours, theirs cost) {
	b.write("full.yaml", full)
	b.shell("waybill build full.yaml " + b.upstream + " && waybill extract dist/full-1.0.0 extracted")
	return b.pair(
		contender{"`build --locked`, every component and `ha`", "waybill build --locked full.yaml"},
		contender{"the shell pipeline for the same", pipeline})
}

// manyReleases builds a fleet whose clusters each have their own domain, pod limit and version.
func (b *bench) manyReleases() (together, apart cost) {
	for i := range 100 {
		b.write(fmt.Sprintf("fleet/%d.yaml", i), header+fmt.Sprintf(
			"name: site-%d\noverlays: [ha]\nlabels: {kube_tag: v1.%d.3, dns_cluster_domain: site-%[1]d.local, "+
				"kubelet_options: --max-pods=%[3]d, auto_healing_enabled: %[4]t}\n",
			i,
			32+i%3,
			100+i,
			i%2 == 0,
		))
	}
	return b.pair(
		contender{"one `build` of 100 files, with no locks yet", "rm -f fleet/*.lock; waybill build fleet/*.yaml " + b.upstream},
		contender{"100 runs of `build`", `rm -f fleet/*.lock; for file in fleet/*.yaml; do waybill build "$file" ` + b.upstream + "; done"})
}

const manyObjectsTemplate = `{{- range $i := until (int .Values.apps) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-{{ $i }}}
spec:
  selector: {matchLabels: {app: app-{{ $i }}}}
  template:
    metadata: {labels: {app: app-{{ $i }}}}
    spec:
      containers:
        - name: main
          image: images.example.com/app-{{ mod $i 20 }}:1
          envFrom: [{configMapRef: {name: app-{{ $i }}}}, {configMapRef: {name: site}}]
---
apiVersion: v1
kind: Service
metadata: {name: app-{{ $i }}}
spec: {selector: {app: app-{{ $i }}}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-{{ $i }}}
data: {index: "{{ $i }}"}
{{- end }}
`

func (b *bench) writeApps() {
	b.write("apps/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}")
	b.write("apps/templates/apps.yaml", manyObjectsTemplate)
}

// manyObjects has an overlay that labels every object and patches every Deployment.
func (b *bench) manyObjects() (small, large cost) {
	b.writeApps()
	b.write("site/kustomization.yaml", `apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels: [{pairs: {site: a}}]
patches:
  - target: {kind: Deployment}
    patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: any}, spec: {replicas: 3}}"
`)
	of := func(objects int) contender {
		name := fmt.Sprintf("objects-%d", objects)
		b.write(
			name+".yaml",
			header+fmt.Sprintf(
				"name: %s\nbase: none\noverlays: [./site]\ncomponents: [{chart: apps, values: {apps: %d}}]\n",
				name,
				objects/3,
			),
		)
		b.shell("waybill lock " + name + ".yaml " + b.upstream)
		return contender{fmt.Sprintf("`build --locked` of %d objects and an overlay", objects), "waybill build --locked " + name + ".yaml"}
	}
	return b.pair(of(300), of(3000))
}

func (b *bench) lock() (atOnce, oneByOne cost) {
	b.write("full.yaml", full)
	b.delay.Store(int64(50 * time.Millisecond))
	defer b.delay.Store(0)
	script := "rm -f full.lock; waybill lock full.yaml " + b.upstream
	return b.pair(
		contender{"`lock` of every component, at 50 ms a request", script},
		contender{"the same with `--jobs 1`", script + " --jobs 1"})
}
