package builder

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/waybill-dev/waybill/builder/internal/secret"
	"github.com/waybill-dev/waybill/bundle"
)

// GenerateSecrets makes the Secrets that a release's charts generate, and the records that go with them.
// A generated key that existing has keeps its value, and the others are made so that they agree with those.
func GenerateSecrets(ctx context.Context, b *bundle.Bundle, existing []corev1.Secret) ([]corev1.Secret, error) {
	var all []corev1.Secret
	for _, component := range b.Generated {
		secrets, err := secret.Generate(ctx, b, component, existing)
		if err != nil {
			return nil, fmt.Errorf("making the Secrets of %s: %w", component.Component, err)
		}
		all = append(all, secrets...)
	}
	return all, nil
}

// extractSecrets takes what charts generate out of the final objects, and keeps what it takes to make it at the site.
func (j *job) extractSecrets() {
	j.recipes = map[string][]byte{}
	for _, recipe := range j.content.Recipes {
		objects, extracted, problems := recipe.Extract(j.content.Objects)
		j.content.Objects = objects
		j.problems.Add(problems...)
		if extracted != nil {
			j.built.Metadata.Generated = append(j.built.Metadata.Generated, extracted.Generated)
			maps.Copy(j.recipes, extracted.Files)
		}
	}
}
