package grant

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Hook is one thing that a container gets from a pool with memlock or networks: a limit on
// locked memory, one interface, or the plugin's program. Its CDI name has one of these forms:
//
//	HookKind=POOL:memlock:BYTES
//	HookKind=POOL:network:HOST_SUBNET:POD_SUBNET:PORT:KEY
//	HookKind=POOL:routed:HOST_SUBNET:POD_SUBNET:PORT:KEY
//	HookKind=POOL:range:HOST_SUBNET:POD_RANGE:PORT:KEY
//	HookKind=POOL:ipv6:HOST_SUBNET:any:PORT:KEY
//	ProgramKind=POOL
//
// The name holds all that the pod was granted. So an edit of the pool never reaches
// a running pod, and any instance can define a name that another has given out.
type Hook struct {
	Resource string
	// IsProgram marks the mount of the program. The runtime does that itself, and calls no hook for it.
	IsProgram bool
	// Memlock is in bytes. It is 0 for the other forms.
	Memlock uint64
	// Network, Port and Key describe an interface: its network, and the port and the adapter that carry it.
	Network rdma.Network
	Port    int
	Key     string
}

// A colon separates the fields of a name, and a CDI name cannot have a slash.
// So 10.20.0.0/16 is written as 10.20.0.0-16, and fd02::/16 as fd02__-16.
var (
	subnetEncoder = strings.NewReplacer("/", "-", ":", "_")
	subnetDecoder = strings.NewReplacer("-", "/", "_", ":")
)

// forms has the word that stands for each shape in a name.
var forms = map[rdma.Shape]string{rdma.ShapeL2: "network", rdma.ShapeRouted: "routed", rdma.ShapeRange: "range", rdma.ShapeIPv6: "ipv6"}

// anyAddress takes the place of the second subnet in the name of a network that has none.
const anyAddress = "any"

// IsInterface reports whether the hook adds an interface.
func (h Hook) IsInterface() bool { return h.Network.Host.IsValid() }

// Name returns the qualified CDI name.
func (h Hook) Name() string {
	if h.IsProgram {
		return ProgramKind + "=" + encodeResource(h.Resource)
	}
	pool := HookKind + "=" + encodeResource(h.Resource)
	if !h.IsInterface() {
		return fmt.Sprintf("%s:memlock:%d", pool, h.Memlock)
	}
	hostSubnet := subnetEncoder.Replace(h.Network.Host.String())
	pods := anyAddress
	if subnet := cmp.Or(h.Network.Pod, h.Network.Range); subnet.IsValid() {
		pods = subnetEncoder.Replace(subnet.String())
	}
	return fmt.Sprintf("%s:%s:%s:%s:%d:%s", pool, forms[h.Network.Shape()], hostSubnet, pods, h.Port, h.Key)
}

// ParseHook is the inverse of [Hook.Name]. It reports false for a name of another kind, or of an unknown form.
func ParseHook(name string) (Hook, bool) {
	if pool, ok := strings.CutPrefix(name, ProgramKind+"="); ok {
		return Hook{Resource: decodeResource(pool), IsProgram: true}, true
	}
	rest, ok := strings.CutPrefix(name, HookKind+"=")
	if !ok {
		return Hook{}, false
	}
	pool, rest, _ := strings.Cut(rest, ":")
	form, fields, _ := strings.Cut(rest, ":")
	if form == "memlock" {
		bytes, err := strconv.ParseUint(fields, 10, 64)
		return Hook{Resource: decodeResource(pool), Memlock: bytes}, err == nil
	}
	return parseInterface(decodeResource(pool), form, fields)
}

// parseInterface reads the four fields that follow the form. The key comes last, since it can have colons.
func parseInterface(resource, form, text string) (Hook, bool) {
	fields := strings.SplitN(text, ":", 4)
	if len(fields) < 4 {
		return Hook{}, false
	}
	hostSubnet, hostErr := netip.ParsePrefix(subnetDecoder.Replace(fields[0]))
	pods, podsErr := netip.ParsePrefix(subnetDecoder.Replace(fields[1]))
	port, portErr := strconv.Atoi(fields[2])

	network := rdma.Network{Host: hostSubnet}
	switch form {
	case forms[rdma.ShapeL2]:
		network.Pod = pods
	case forms[rdma.ShapeRouted]:
		network.Pod, network.Routed = pods, true
	case forms[rdma.ShapeRange]:
		network.Range = pods
	case forms[rdma.ShapeIPv6]:
		podsErr = nil
	default:
		return Hook{}, false
	}
	if errors.Join(hostErr, podsErr, portErr) != nil {
		return Hook{}, false
	}
	return Hook{Resource: resource, Network: network, Port: port, Key: fields[3]}, true
}

// Hooks returns what the record's names ask of the hook. It leaves out a name of an unknown form.
func (r Record) Hooks() []Hook {
	var hooks []Hook
	for _, name := range r.HookNames {
		if hook, ok := ParseHook(name); ok {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// HookNamesOf returns those of some CDI names that stand for a [Hook] of one resource.
func HookNamesOf(resource string, cdiNames []string) []string {
	var names []string
	for _, name := range cdiNames {
		if hook, ok := ParseHook(name); ok && hook.Resource == resource {
			names = append(names, name)
		}
	}
	return names
}
