// Package rollout upgrades a cluster's nodes to a release, a few at a time. It needs no server but the Kubernetes API.
//
// An operator sets the [Desired] state with a [Client], and every node runs [RunAgent]. A node may go out of service only while it holds
// a slot. A few of the agents, called coordinators, grant the slots. A node's turn lasts from its request for a slot until it is back in
// service.
//
// The state is stored in three places. The desired state is a ConfigMap that people or a GitOps tool write, and nodes only read. Each
// agent keeps a report in an annotation on its own Node. A second ConfigMap, the slot table, holds the slots and an operator's pause; it
// is never in Git, so a sync cannot undo it.
package rollout
