// Package pipeline holds a release engineer's workflows, which join the builder, registries and clusters.
package pipeline
