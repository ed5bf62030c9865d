package importer

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/magnum"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A chart is an entry of `components` for a program that Magnum installed and Waybill leaves to its own project.
type chart struct {
	Name      string     `yaml:"name"`
	Address   string     `yaml:"chart"`
	Version   string     `yaml:"version"`
	Namespace string     `yaml:"namespace"`
	Values    *yaml.Node `yaml:"values,omitempty"`
}

// addUpstreamCharts replaces each label that asks for such a program.
func (i *Import) addUpstreamCharts() {
	if origin, ok := i.take("network_driver", "cilium"); ok {
		i.layers[""].set("network_driver", "none", origin)
		i.add(origin, "network_driver", i.cilium())
	}
	if origin, ok := i.take("ingress_controller", "nginx"); ok {
		c := chart{"ingress-nginx", "https://kubernetes.github.io/ingress-nginx/ingress-nginx", "4.15.1", "ingress-nginx", yamlfile.NewMap()}
		c.Version = i.version("nginx_ingress_controller_chart_tag", c.Version)
		// The webhook's certificate is made by Helm hooks, which only Helm would run.
		c.set("false", "controller", "admissionWebhooks", "enabled")
		i.add(origin, "ingress_controller", c)
		i.Changes.Add(problem.Warnf(origin, "the ingress-nginx project ended its maintenance in March 2026").WithLabel("ingress_controller").
			WithFix("plan a move to another controller; --set ingress_controller=traefik imports one"))
	}
	if origin, ok := i.take("ingress_controller", "traefik"); ok {
		i.add(origin, "ingress_controller", chart{"traefik", "oci://ghcr.io/traefik/helm/traefik", "41.3.0", "traefik", nil})
	}
}

func (i *Import) cilium() chart {
	c := chart{"cilium", "oci://quay.io/cilium/charts/cilium", i.version("cilium_tag", "1.19.7"), "kube-system", yamlfile.NewMap()}
	cluster := i.layers[""]
	if pool := cluster.settings["cilium_ipv4pool"]; pool.Value != "" && cluster.settings["pod_network_cidr"].Value == "" {
		delete(cluster.settings, "cilium_ipv4pool")
		pool.Name = "pod_network_cidr"
		cluster.settings[pool.Name] = pool
		i.note(pool.Origin, "cilium_ipv4pool", "carried over to pod_network_cidr and to the chart's values")
	}
	_ = i.resolve() // the last one reports
	pods, family := i.Plan.Cluster.Value("pod_network_cidr"), "IPv4"
	if _, given := cluster.settings["pod_network_cidr"]; !given {
		cluster.set("pod_network_cidr", pods, i.release.File)
	}
	if prefix, err := netip.ParsePrefix(pods); err == nil && prefix.Addr().Is6() {
		family = "IPv6"
		c.set("false", "ipv4", "enabled")
		c.set("true", "ipv6", "enabled")
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{yamlfile.NewText(pods)}, LineComment: "the same as pod_network_cidr"}
	yamlfile.Set(c.Values, list, "ipam", "operator", "clusterPool"+family+"PodCIDRList")
	c.set(i.Plan.Cluster.Value("node_cidr_mask_size"), "ipam", "operator", "clusterPool"+family+"MaskSize")

	// By default the chart makes Hubble's certificates as it renders, anew each time.
	hubble := cluster.settings["cilium_hubble_ui_enabled"]
	ui, isBool := yamlfile.ParseBool(strings.TrimSpace(hubble.Value))
	if isBool {
		delete(cluster.settings, hubble.Key())
		i.note(hubble.Origin, hubble.Key(), "carried over to the chart's values")
	}
	c.set(strconv.FormatBool(ui), "hubble", "enabled")
	if ui {
		c.set("cronJob", "hubble", "tls", "auto", "method")
		c.set("true", "hubble", "relay", "enabled")
		c.set("true", "hubble", "ui", "enabled")
	}
	return c
}

func (c chart) set(value string, keys ...string) {
	yamlfile.Set(c.Values, &yaml.Node{Kind: yaml.ScalarNode, Value: value}, keys...)
}

// take removes a label if it has that value, and returns its origin.
func (i *Import) take(name, value string) (origin string, ok bool) {
	s := i.layers[""].settings[name]
	if s.Fault != nil || !strings.EqualFold(strings.TrimSpace(s.Value), value) || !magnum.NeedsChart(name, value) {
		return "", false
	}
	delete(i.layers[""].settings, name)
	return s.Origin, true
}

// version returns the chart version that a label names, unless it is to be modernised away, and else current.
func (i *Import) version(name, current string) string {
	s, given := i.layers[""].settings[name]
	if !given || s.Fault != nil || s.Unset || s.Value == "" {
		return current
	}
	delete(i.layers[""].settings, name)
	version := strings.TrimPrefix(strings.TrimSpace(s.Value), "v")
	if i.target != nil && isStale(version, current, 0) {
		i.note(s.Origin, name, "dropped the stale version %s; the chart's is %s", label.Excerpt(s.Value), current)
		return current
	}
	i.note(s.Origin, name, "carried over to the chart's version")
	return version
}

func (i *Import) add(origin, name string, c chart) {
	if slices.ContainsFunc(i.catalogue.Components, func(part *component.Component) bool { return part.Name == c.Name }) {
		i.note(origin, name, "replaced by the component %s, which the release has already", c.Name)
		return
	}
	var entry yaml.Node
	_ = entry.Encode(c) // strings and a node always encode
	if c.Values != nil {
		yamlfile.Set(&entry, c.Values, "values") // with its comments
	}
	i.components = append(i.components, &entry)
	i.note(origin, name, "replaced by an entry under `components` for the chart %s %s; check its values against your site", c.Address, c.Version)
}
