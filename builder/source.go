package builder

import (
	"context"
	"errors"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/lock"
)

// forOneRun returns a builder that has looked nothing up yet, since a tag may have moved since the last run.
func (b *Builder) forOneRun() *Builder {
	fresh := *b
	fresh.source = &sharedSource{source: b.source.source}
	return &fresh
}

// sharedSource asks a Source each question once.
type sharedSource struct {
	source Source
	images memo[lock.Image]
	charts memo[[]byte]
}

var errNoSource = errors.New("the builder has no Source")

func (s *sharedSource) image(ctx context.Context, reference string) (lock.Image, error) {
	return s.images.get(reference, func() (image lock.Image, err error) {
		if image.Source = reference; s.source == nil {
			return image, errNoSource
		}
		image.Digest, image.Platforms, err = s.source.ResolveImage(ctx, reference)
		return image, err
	})
}

func (s *sharedSource) chart(ctx context.Context, source, version string) ([]byte, error) {
	return s.charts.get(source+" "+version, func() ([]byte, error) {
		if s.source == nil {
			return nil, errNoSource
		}
		return s.source.FetchChart(ctx, source, version)
	})
}

// A memo keeps answers by key. It forgets errors, so that the next input asks again.
type memo[T any] struct{ answers sync.Map }

func (m *memo[T]) get(key string, ask func() (T, error)) (T, error) {
	once, _ := m.answers.LoadOrStore(key, sync.OnceValues(ask))
	answer, err := once.(func() (T, error))()
	if err != nil {
		m.answers.Delete(key)
	}
	return answer, err
}
