// Package etcd checks whether an etcd cluster keeps its quorum without one member. It uses etcd's JSON gateway, so that the node's
// program needs no gRPC client.
package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

type member struct {
	ID         string   `json:"ID"`
	Name       string   `json:"name"`
	ClientURLs []string `json:"clientURLs"`
	IsLearner  bool     `json:"isLearner"`
}

// CanSpare returns nil if the members other than the local one are a healthy quorum. That is impossible in a cluster of one or two
// members, so there it returns nil if all members are healthy.
func CanSpare(ctx context.Context, access Access) error {
	client, err := access.client()
	if err != nil {
		return fmt.Errorf("loading the credentials for etcd: %w", err)
	}
	defer client.CloseIdleConnections()
	var list struct {
		Header struct {
			MemberID string `json:"member_id"`
		} `json:"header"`
		Members []member `json:"members"`
	}
	if err := call(ctx, client, http.MethodPost, access.Endpoint+"/v3/cluster/member/list", &list); err != nil {
		return fmt.Errorf("listing etcd's members: %w", err)
	}
	var (
		voters, healthyOthers int
		unhealthy             []string
	)
	for _, m := range list.Members {
		if m.IsLearner {
			continue
		}
		voters++
		if !m.healthy(ctx, client) {
			unhealthy = append(unhealthy, cmp.Or(m.Name, m.ID))
		} else if m.ID != list.Header.MemberID {
			healthyOthers++
		}
	}
	if healthyOthers > voters/2 || (voters > 0 && len(unhealthy) == 0) {
		return nil
	}
	return fmt.Errorf("etcd would have no quorum without this node; of its %d members, these are not healthy: %s",
		voters, strings.Join(unhealthy, ", "))
}

func (m member) healthy(ctx context.Context, client *http.Client) bool {
	for _, url := range m.ClientURLs {
		var answer struct {
			Health string `json:"health"`
		}
		if call(ctx, client, http.MethodGet, url+"/health", &answer) == nil && answer.Health == "true" {
			return true
		}
	}
	return false
}

func call(ctx context.Context, client *http.Client, method, url string, out any) error {
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader("{}")
	}
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(out)
}
