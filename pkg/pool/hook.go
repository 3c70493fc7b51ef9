package pool

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// HookKind is the kind of the CDI names that call the hook. kubelet stores those names, so they must never change:
//
//	POOL:memlock:BYTES
//	POOL:network:HOST_SUBNET:POD_SUBNET:PORT:KEY
//
// A name says all that the pod was granted. So an edit never reaches a
// running pod, and any instance can define a name that another has given out.
const HookKind = "k8s-rdma-shared-dp/hook"

// A Task is what one such name asks of the hook. Its JSON form is the hook's argument.
type Task struct {
	Memlock uint64 `json:"memlock,omitempty"`
	Rail    *Rail  `json:"rail,omitempty"`
}

// A Rail is an interface on one port.
type Rail struct {
	rdma.Network
	Key  string `json:"key"`
	Port int    `json:"port"`
	// Device and Parent are today's names. They are empty if the adapter is gone, or has no parent.
	Device string `json:"device"`
	Parent string `json:"parent"`
}

// hookNames returns the names for a container with these members.
func (p *Pool) hookNames(members []Member) (names []string) {
	prefix := HookKind + "=" + p.Config.Prefix + "_" + p.Config.Name
	if p.Config.Memlock > 0 && len(members) > 0 {
		names = append(names, fmt.Sprint(prefix, ":memlock:", p.Config.Memlock))
	}
	for _, m := range members {
		for _, parent := range m.Parents {
			subnets := strings.ReplaceAll(parent.Host.String()+":"+parent.Pod.String(), "/", "-")
			names = append(names, fmt.Sprintf("%s:network:%s:%d:%s", prefix, subnets, parent.Port, m.Device.Key))
		}
	}
	return names
}

// HookNames returns all that the pool may give out.
func (p *Pool) HookNames() []string { return p.hookNames(p.Members) }

// TaskOf returns what a name means on a host, and the resource that it belongs to. That is empty for any other name.
func TaskOf(name string, host rdma.Host) (task Task, resource string) {
	rest, ours := strings.CutPrefix(name, HookKind+"=")
	var err error
	parts := strings.SplitN(rest, ":", 6)
	switch {
	case ours && len(parts) == 3 && parts[1] == "memlock":
		task.Memlock, err = strconv.ParseUint(parts[2], 10, 64)
	case ours && len(parts) == 6 && parts[1] == "network":
		task.Rail, err = railOf(parts[2:], host)
	default:
		return Task{}, ""
	}
	if err != nil {
		return Task{}, ""
	}
	return task, strings.Replace(parts[0], "_", "/", 1)
}

func railOf(parts []string, host rdma.Host) (r *Rail, err error) {
	r = &Rail{Key: parts[3]}
	for i, subnet := range []*netip.Prefix{&r.Host, &r.Pod} {
		if *subnet, err = netip.ParsePrefix(strings.Replace(parts[i], "-", "/", 1)); err != nil {
			return nil, err
		}
	}
	r.Port, err = strconv.Atoi(parts[2])
	if i := slices.IndexFunc(host.Devices, func(d rdma.Device) bool { return d.Key == r.Key }); i >= 0 {
		parent, _ := r.ParentOf(host.Devices[i], r.Port)
		r.Device, r.Parent = host.Devices[i].Name, parent.Netdev.Name
	}
	return r, err
}

// parentsOf returns the parent of each RoCE port that has one, or else why the device cannot be given.
func parentsOf(c config.Pool, d rdma.Device, ports []rdma.Port) (parents []rdma.Parent, fault string) {
	if len(c.Networks) == 0 || !slices.ContainsFunc(ports, func(port rdma.Port) bool { return port.LinkLayer == rdma.Ethernet }) {
		return nil, ""
	}
	for _, port := range ports {
		for _, n := range c.Networks {
			if parent, ok := n.ParentOf(d, port.Number); ok && port.LinkLayer == rdma.Ethernet {
				parents = append(parents, parent)
				break
			}
		}
	}
	if len(parents) == 0 {
		return nil, "withheld, since none of its interfaces has a permanent primary address in a hostSubnet of networks, " +
			"with the same prefix length: give it one, or add its subnet"
	} else if i := slices.IndexFunc(parents, func(p rdma.Parent) bool { return p.Netdev.HasMacvlans }); i >= 0 {
		return nil, "withheld, since " + parents[i].Netdev.Name + " has macvlan children, and so cannot have the ipvlans of networks: " +
			"end the pods that have them, or make their network an ipvlan"
	}
	return parents, ""
}

// trackParents remembers the first address of each parent. With another, its pods keep addresses that another node may now own.
func (p *Pool) trackParents(before poolMemory) {
	p.memory.Parents = maps.Clone(before.Parents)
	for _, m := range p.Members {
		for _, parent := range m.Parents {
			key := portKey(m.Device, parent.Port) + " " + parent.Host.String()
			if first, known := p.memory.Parents[key]; !known {
				if p.memory.Parents == nil {
					p.memory.Parents = map[string]netip.Addr{}
				}
				p.memory.Parents[key] = parent.Address
			} else if first != parent.Address {
				p.Troubles = append(p.Troubles, Trouble{Device: m.Device.Name, Needed: true, optional: true, Problem: Problem{Renumbered, m.Device.Key, fmt.Sprintf(
					"%s has the address %s, and older pods have addresses from the block of %s: restart those pods, and send the plugin SIGHUP",
					parent.Netdev.Name, parent.Address, first)}})
			}
		}
	}
}
