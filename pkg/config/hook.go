package config

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Unlimited is memlock: "unlimited".
const Unlimited = math.MaxUint64

const (
	// HookPrefix starts the variable which tells that a grant has the hook. Its value is the pool's Memlock.
	HookPrefix = "RDMA_HOOK_"
	// HookApplied is set by the hook's CDI spec, and so only if the runtime has read that.
	HookApplied = "RDMA_CDI_HOOK"
)

// UsesHook reports whether the runtime must call the hook for the pool's containers.
func (p Pool) UsesHook() bool { return p.Memlock > 0 || len(p.Networks) > 0 }

// size needs a unit, since a bare number is bytes to Kubernetes, and KiB to ulimit.
var size = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?) *([kmgt])(i?)b?$`)

func (r *report) memlock(f field) uint64 {
	text := strings.ToLower(f.scalar())
	if f.absent() {
		return 0
	} else if text == "unlimited" || text == "infinity" {
		return Unlimited
	}
	if match := size.FindStringSubmatch(text); match != nil {
		n, _ := strconv.ParseFloat(match[1], 64)
		base := map[string]float64{"": 1000, "i": 1024}[match[3]]
		if n *= math.Pow(base, float64(strings.Index("kmgt", match[2])+1)); n >= 1 && n < math.MaxInt64 {
			return uint64(n)
		}
	}
	r.wrong(f, `write a size with its unit, such as "64Gi", or "unlimited"`)
	return 0
}
