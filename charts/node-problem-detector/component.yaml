apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
switch: npd_enabled
after: [flannel, calico, cilium]

labels:
  npd_enabled:
    type: bool
    default: true
    description: Report kernel faults as node conditions. Auto-healing turns this on whatever it says.
  node_problem_detector_tag:
    type: tag
    default: v0.8.19
    example: v0.8.18
    description: node-problem-detector version. Not every git tag has an image; the default is the one that its own manifest names.

checks:
  - when: matches(node_problem_detector_tag, "^v0[.]([0-7][.]|8[.][0-2]$)")
    label: node_problem_detector_tag
    severity: warning
    message: the detector's repository has no image before v0.8.3, so ${node_problem_detector_tag} will not be found
    fix: leave node_problem_detector_tag out

images:
  detector: registry.k8s.io/node-problem-detector/node-problem-detector:${node_problem_detector_tag}
