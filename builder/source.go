package builder

import (
	"context"
	"errors"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/lock"
)

// A cachedSource asks a Source for each image and chart only once. It lasts for one call of the Builder, since tags move.
type cachedSource struct {
	Options
	knownImages memo[lock.Image]
	knownCharts memo[[]byte]
}

var errNoSource = errors.New("the builder has no Source")

func (s *cachedSource) image(ctx context.Context, reference string) (lock.Image, error) {
	return s.knownImages.get(reference, func() (image lock.Image, err error) {
		if s.Source == nil {
			return image, errNoSource
		}
		image.Source = reference
		image.Digest, image.Platforms, err = s.Source.ResolveImage(ctx, reference)
		return image, err
	})
}

func (s *cachedSource) chart(ctx context.Context, source, version string) ([]byte, error) {
	return s.knownCharts.get(source+" "+version, func() ([]byte, error) {
		if s.Source == nil {
			return nil, errNoSource
		}
		return s.Source.FetchChart(ctx, source, version)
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
