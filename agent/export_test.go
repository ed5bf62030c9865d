package agent

import (
	"time"

	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/rollout"
)

func NewRolloutHost(options node.Options, watch WatchOptions, stopWatch func()) rollout.Host {
	return &rolloutHost{options: options, watch: watch, stopWatch: stopWatch}
}

func ReloadTask(host rollout.Host) rollout.Task { return host.(*rolloutHost).reloadTask() }

func DescribeCertificates(host rollout.Host) (time.Time, string) {
	return host.(*rolloutHost).describeCertificates()
}
