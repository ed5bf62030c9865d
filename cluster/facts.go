package cluster

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

func (a *applier) applyFacts(ctx context.Context) error {
	for _, namespace := range a.facts.Namespaces() {
		if err := a.retry(ctx, func(ctx context.Context) error { return a.writeFacts(ctx, namespace) }); err != nil {
			return fmt.Errorf("writing the facts in %s: %w", namespace, err)
		}
	}
	return nil
}

// writeFacts adds keys to the ConfigMap and removes none, because several releases may share it.
func (a *applier) writeFacts(ctx context.Context, namespace string) error {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: bundle.FactsConfigMap}}
	err := a.client.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	action, data := actionConfigured, map[string]string{}
	maps.Copy(data, stored.Data)
	maps.Copy(data, a.facts[namespace])
	if err != nil {
		action = actionCreated
	} else if maps.Equal(data, stored.Data) {
		action = actionUnchanged
	}
	stored.Data = data
	switch {
	case a.DryRun || action == actionUnchanged:
		err = nil
	case action == actionCreated:
		err = a.createInNamespace(ctx, stored)
	default:
		err = a.client.Update(ctx, stored)
	}
	if err == nil {
		a.emit(Change{Object: plan.ID{Kind: "ConfigMap", Namespace: namespace, Name: stored.Name}.String(), Action: action})
	}
	return err
}

func (a *applier) createInNamespace(ctx context.Context, o client.Object) error {
	if err := a.client.Create(ctx, o); !apierrors.IsNotFound(err) {
		return err
	}
	if err := a.client.Create(ctx, plan.NewNamespace(o.GetNamespace())); err != nil {
		return err
	}
	return a.client.Create(ctx, o)
}
