package registry

import "time"

// SetStallTimeout shortens the time after which a request that makes no progress is tried again.
func (o *Options) SetStallTimeout(d time.Duration) { o.stallTimeout = d }
