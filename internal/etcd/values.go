package etcd

import "context"

type keyRange struct {
	Key []byte `json:"key"`
	End []byte `json:"range_end"`
}

// HasValueFrom reports whether a key in a folder, such as /registry/secrets, has a value that does not sort before least.
// etcd makes the comparison, so no value is transferred.
func (c *Client) HasValueFrom(ctx context.Context, folder, least string) (bool, error) {
	type condition struct {
		keyRange
		Target string `json:"target"`
		Result string `json:"result"`
		Value  []byte `json:"value"`
	}
	type count struct {
		Range struct {
			keyRange
			CountOnly bool `json:"count_only"`
		} `json:"request_range"`
	}
	keys := keyRange{[]byte(folder + "/"), []byte(folder + "0")} // "0" follows "/".
	// The condition holds if all values are less. It also fails if there are no keys, which the count tells apart.
	var otherwise count
	otherwise.Range.keyRange, otherwise.Range.CountOnly = keys, true
	transaction := struct {
		Compare []condition `json:"compare"`
		Failure []count     `json:"failure"`
	}{[]condition{{keys, "VALUE", "LESS", []byte(least)}}, []count{otherwise}}
	var answer struct {
		Responses []struct {
			Range struct {
				Count int64 `json:"count,string"`
			} `json:"response_range"`
		} `json:"responses"`
	}
	err := c.call(ctx, "/v3/kv/txn", transaction, &answer)
	return len(answer.Responses) > 0 && answer.Responses[0].Range.Count > 0, err
}
