package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// rulesOf returns the keys of an entry that an [Offer] has no field for.
// Two entries that mean the same give the same result, however they were written.
func rulesOf(p config.Pool) map[string]string {
	rules := healthRules(p.Health)
	kinds := make([]string, len(p.DeviceFiles))
	for i, kind := range p.DeviceFiles {
		kinds[i] = string(kind)
	}
	rules["deviceFiles"] = strings.Join(kinds, ",")
	for key, values := range p.Include {
		rules["selectors."+string(key)] = sortedList(values)
	}
	for key, values := range p.Exclude {
		rules["exclude."+string(key)] = sortedList(values)
	}
	for label, value := range p.NodeSelector {
		rules["nodeSelector."+label] = value
	}
	for name, template := range p.Variables() {
		if !p.DescribesGrant(name) {
			rules["env."+name] = template
		}
	}
	if p.WithholdUplink {
		rules["withholdUplink"] = "true"
	}
	if p.TCPOnRails {
		rules["tcpOnRails"] = "true"
	}
	if p.SkipStartCheck {
		rules["startCheck"] = "false"
	}
	if p.Memlock == config.Unlimited {
		rules["memlock"] = "unlimited"
	} else if p.Memlock > 0 {
		rules["memlock"] = strconv.FormatUint(p.Memlock, 10)
	}
	for _, n := range p.Networks {
		rules["networks."+n.Host.String()] = networkRule(n)
	}
	return rules
}

// networkRule returns the keys of an entry of networks, apart from hostSubnet.
func networkRule(n rdma.Network) string {
	switch n.Shape() {
	case rdma.ShapeL2:
		return n.Pod.String()
	case rdma.ShapeRouted:
		return "routed:" + n.Pod.String()
	case rdma.ShapeRange:
		return "podRange:" + n.Range.String()
	}
	return string(n.Shape())
}

func healthRules(h *config.Health) map[string]string {
	if h == nil {
		return map[string]string{"health": "false"}
	}
	if h.OnlyDownCounts {
		return map[string]string{"health": "default"}
	}
	rules := map[string]string{
		"health.minActiveDevices":   strconv.Itoa(h.MinActive),
		"health.gracePeriodSeconds": fmt.Sprint(h.Grace.Seconds()),
	}
	if h.MinActive == config.AllDevices {
		rules["health.minActiveDevices"] = "all"
	}
	if h.MinRateGbps > 0 {
		rules["health.minRateGbps"] = fmt.Sprint(h.MinRateGbps)
	}
	if h.LimitsFlaps {
		rules["health.maxFlaps"] = strconv.Itoa(h.MaxFlaps)
	}
	return rules
}

func sortedList(values []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), ",")
}
