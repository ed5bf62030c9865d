apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
switch: cloud_provider_enabled
after: [kube-proxy]
uses: [volume_driver]
example: {cloud_provider_enabled: true}

labels:
  cloud_provider_enabled:
    type: bool
    defaultFrom: volume_driver == "cinder"
    description: Run OpenStack's cloud controller, and have each kubelet wait for it. On by default with volume_driver=cinder.
  cloud_provider_tag:
    type: tag
    default: {"1.28": v1.28.3, "1.29": v1.29.1, "1.30": v1.30.3, "1.31": v1.31.4, "1.32": v1.32.1, "1.33": v1.33.1, "1.34": v1.34.1, "1.35": v1.35.0, "1.36": v1.36.0}
    example: v1.34.0
    description: Version of the cloud controller.
  octavia_provider:
    type: string
    pattern: '^[A-Za-z0-9_.-]+$'
    default: amphora
    example: amphorav2
    description: The Octavia driver that makes load balancers, such as amphora or ovn.
  octavia_lb_algorithm:
    type: enum
    values: [ROUND_ROBIN, LEAST_CONNECTIONS, SOURCE_IP, SOURCE_IP_PORT]
    default: ROUND_ROBIN
    description: How a load balancer picks a node. ovn knows only SOURCE_IP_PORT.
  octavia_lb_healthcheck:
    type: bool
    default: true
    description: Have each load balancer probe its nodes.

checks:
  - when: octavia_provider == "ovn" && octavia_lb_algorithm != "SOURCE_IP_PORT"
    label: octavia_provider
    message: Octavia's ovn driver refuses ${octavia_lb_algorithm}, so no load balancer will be made
    fix: set octavia_lb_algorithm=SOURCE_IP_PORT
  - when: matches(cloud_provider_tag, "^v1[.](1?[0-9]|2[0-7])[.]")
    label: cloud_provider_tag
    severity: warning
    message: cloud_provider_tag ${cloud_provider_tag} is older than these manifests, and registry.k8s.io has no image before v1.24.6
    fix: leave cloud_provider_tag out, so that it follows kube_tag

images:
  controller: registry.k8s.io/provider-os/openstack-cloud-controller-manager:${cloud_provider_tag}
  kubectl: registry.k8s.io/kubectl:${kube_version}

secrets:
  - name: openstack-credentials
    keys: [clouds.yaml]
    description: OpenStack credentials, as the cloud named openstack. A private CA may stand beside them as ca.crt.

facts:
  - {name: cluster_id, scope: cluster, description: "The cluster's UUID in Magnum, or else a name that is unique in the OpenStack project."}

fragments:
  - {program: kubelet, when: on("kubelet"), content: --cloud-provider=external}
  - {program: kube-controller-manager, roles: [control-plane], when: on("control-plane"), content: --cloud-provider=external}
