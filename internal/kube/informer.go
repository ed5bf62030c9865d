package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// An Informer caches the objects that a query selects, by listing and then watching them. Callers must not change the objects that it
// returns.
type Informer[T Item] struct {
	client  *Client
	query   Query
	warn    func(error)
	signals []*Signal

	mu sync.Mutex
	// items is nil until the first list.
	items map[string]T
}

// NewInformer returns an informer that fires the signals on each change while it runs, and passes each error to warn.
func NewInformer[T Item](client *Client, query Query, warn func(error), signals ...*Signal) *Informer[T] {
	return &Informer[T]{client: client, query: query, warn: warn, signals: signals}
}

// Run keeps the cache up to date until ctx is done. After an error it starts again.
func (inf *Informer[T]) Run(ctx context.Context) {
	backoff := Backoff(time.Second, 20*time.Second)
	for {
		start := time.Now()
		version, err := inf.list(ctx)
		for err == nil {
			version, err = inf.watch(ctx, version)
			if err == nil {
				// The server ends a watch after half an hour or more, but a proxy may end it at once.
				err = Sleep(ctx, wait.Jitter(time.Second/2, 1))
			}
		}
		if time.Since(start) > time.Minute {
			backoff = Backoff(time.Second, 20*time.Second)
		}
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			inf.warn(fmt.Errorf("watching %s: %w", inf.query.Path, err))
		}
		if Sleep(ctx, backoff()) != nil {
			return
		}
	}
}

func (inf *Informer[T]) list(ctx context.Context) (version string, err error) {
	items, version, err := List[T](ctx, inf.client, inf.query)
	if err != nil {
		return "", err
	}
	inf.change(func() {
		inf.items = make(map[string]T, len(items))
		for _, item := range items {
			inf.items[item.Metadata().Name] = item
		}
	})
	return version, nil
}

// watch applies changes to the cache until the server ends the watch. It returns the resource version from which to continue.
func (inf *Informer[T]) watch(ctx context.Context, version string) (string, error) {
	stream, err := inf.client.query(inf.query).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", version).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   string          `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return version, nil
		} else if err != nil {
			return "", err
		}
		if event.Type == "ERROR" {
			var status metav1.Status
			return "", errors.Join(json.Unmarshal(event.Object, &status), &apierrors.StatusError{ErrStatus: status})
		}
		var item T
		if err := json.Unmarshal(event.Object, &item); err != nil {
			return "", err
		}
		version = item.Metadata().ResourceVersion
		switch event.Type {
		case "ADDED", "MODIFIED":
			inf.Put(item)
		case "DELETED":
			inf.change(func() {
				if !inf.hasNewer(item) {
					delete(inf.items, item.Metadata().Name)
				}
			})
		}
	}
}

// Put stores an object unless the cache has a newer version. A writer calls it so that it reads its own write.
func (inf *Informer[T]) Put(item T) {
	inf.change(func() {
		if inf.items != nil && !inf.hasNewer(item) {
			inf.items[item.Metadata().Name] = item
		}
	})
}

func (inf *Informer[T]) hasNewer(item T) bool {
	stored, ok := inf.items[item.Metadata().Name]
	if !ok {
		return false
	}
	have, _ := strconv.ParseUint(stored.Metadata().ResourceVersion, 10, 64)
	given, _ := strconv.ParseUint(item.Metadata().ResourceVersion, 10, 64)
	return have > given
}

func (inf *Informer[T]) change(edit func()) {
	inf.mu.Lock()
	edit()
	inf.mu.Unlock()
	for _, signal := range inf.signals {
		signal.fire()
	}
}

// Synced reports whether the first list has completed.
func (inf *Informer[T]) Synced() bool {
	inf.mu.Lock()
	defer inf.mu.Unlock()
	return inf.items != nil
}

// Get returns the object with that name, or the zero value.
func (inf *Informer[T]) Get(name string) T {
	inf.mu.Lock()
	defer inf.mu.Unlock()
	return inf.items[name]
}

// All returns the objects, in no order.
func (inf *Informer[T]) All() []T {
	inf.mu.Lock()
	defer inf.mu.Unlock()
	return slices.Collect(maps.Values(inf.items))
}
