package report

import (
	"net/netip"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Version is that of the [Explanation]. A release may add fields and keep the version.
// The reports of 3488db8 have no version, so theirs reads as 0.
const Version = 1

// An Explanation is the report of one node, in its public JSON form. Its lists are never null.
type Explanation struct {
	Version int `json:"version"`
	// Node is the node's name, and Model the machine's vendor and product name, if those are known.
	Node  string `json:"node,omitempty"`
	Model string `json:"model,omitempty"`
	// PluginVersion is that of the program that has made the report.
	PluginVersion string `json:"pluginVersion,omitempty"`
	// Running tells that this program is the running plugin. Otherwise the report was worked out from the node's files.
	Running bool     `json:"running"`
	Devices []Device `json:"devices"`
	Pools   []Pool   `json:"pools"`
	// Warnings are those that belong to no pool.
	Warnings []string `json:"warnings"`
	// ConfigHash is the start of the SHA-256 of the config that is shown.
	ConfigHash string `json:"configHash,omitempty"`
	// Problems are those that make a condition of the Node False, in order of importance.
	Problems []Problem `json:"problems"`
	Holders  []Holder  `json:"holders"`
}

// A Problem is something that is wrong with the node, with its config, or for one of its pods.
type Problem struct {
	// Reason is as in the Node's conditions and in Events.
	Reason string `json:"reason"`
	// Condition is the condition of the Node that the problem makes False, if there is one.
	Condition string `json:"condition,omitempty"`
	// InDoubt tells that this node alone cannot tell whether it or the config is wrong.
	InDoubt bool `json:"inDoubt,omitempty"`
	// Device names the adapter, if the problem is about one.
	Device string `json:"device,omitempty"`
	Fact   string `json:"fact"`
	Fix    string `json:"fix,omitempty"`
}

// A Holder is one container with its grant from one pool.
type Holder struct {
	Resource string `json:"resource"`
	// Only kubelet's pod-resources API tells the pod's Namespace and its name. A holder
	// without them is known from stored files alone, and its pod may have ended.
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	PodUID    string `json:"podUID,omitempty"`
	Container string `json:"container,omitempty"`
	// Claim stands for the UID of the ResourceClaim of a grant through DRA.
	Claim grant.ClaimID `json:"claim,omitempty"`
	// Devices have the names that the grant's adapters have now.
	Devices []string `json:"devices"`
	// Problems are those that the pod's owner should hear of.
	Problems []Problem `json:"problems,omitempty"`
}

// A Device is an RDMA device of the host.
type Device struct {
	Name       string   `json:"name"`
	Kind       string   `json:"kind"`
	PCIAddress string   `json:"pciAddress"`
	Vendor     string   `json:"vendor"`
	DeviceID   string   `json:"deviceID"`
	Driver     string   `json:"driver"`
	NUMANode   int      `json:"numaNode"`
	Ports      []Port   `json:"ports"`
	Netdevs    []string `json:"netdevs"`
	Files      []string `json:"files"`
	BoardID    string   `json:"boardID"`
	Firmware   string   `json:"firmware,omitempty"`
	// PCIe has the known links up to the root port, with the adapter's own link first.
	PCIe []PCIeLink `json:"pcie,omitempty"`
	// SubDevices are the SMI devices whose files are among Files.
	SubDevices []string `json:"subDevices,omitempty"`
}

// A PCIeLink is one link between an adapter and its root port. The speeds are in GT/s.
type PCIeLink struct {
	Speed float64 `json:"speed"`
	Width int     `json:"width"`
	// MaxSpeed and MaxWidth are the most that both ends support.
	MaxSpeed float64 `json:"maxSpeed"`
	MaxWidth int     `json:"maxWidth"`
}

// A Port is a port of a device.
type Port struct {
	Number   int    `json:"number"`
	LinkType string `json:"linkType"`
	State    string `json:"state"`
	// RateGbps is 0 if it is unknown, or the port is not ACTIVE.
	RateGbps float64 `json:"rateGbps"`
	// Netdev is set where RDMA netlink was asked for it.
	Netdev string `json:"netdev,omitempty"`
	// MTU is the lowest of the port's own interface, and of those above it that have an address.
	MTU int `json:"mtu,omitempty"`
	// PKey is the first P_Key of an ACTIVE InfiniBand port. Membership is that key's: "full" or "limited".
	PKey       string `json:"pkey,omitempty"`
	Membership string `json:"membership,omitempty"`
	// Subnets are those of the port's interfaces. They are nil if netlink has not answered yet.
	Subnets []netip.Prefix `json:"subnets,omitzero"`
	// Addresses are the node's own in those subnets. A saved snapshot of a host hides them.
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// A Pool is a resource in the config.
type Pool struct {
	Resource string `json:"resource"`
	// Offered is false if the nodeSelector does not match, the labels are unknown, or the entry is faulty.
	Offered        bool   `json:"offered"`
	AllocationMode string `json:"allocationMode,omitempty"`
	HealthySlots   int    `json:"healthySlots"`
	UnhealthySlots int    `json:"unhealthySlots"`
	// SlotsInUse is nil if it is unknown. AtMost tells that it may count pods that have ended.
	SlotsInUse *int `json:"slotsInUse,omitempty"`
	AtMost     bool `json:"slotsInUseAtMost,omitempty"`
	// APIs are those through which this binary serves the pool.
	APIs []config.API `json:"apis,omitempty"`
	// Cause and Problem tell why no slot is Healthy.
	Cause    string    `json:"cause,omitempty"`
	Problem  string    `json:"problem,omitempty"`
	Warnings []string  `json:"warnings"`
	Members  []Verdict `json:"members"`
	LeftOut  []Verdict `json:"leftOut"`
	// Parents are the links on which the pool's pods get interfaces.
	Parents []Parent `json:"parents,omitempty"`
	// DeviceProblems are those of the devices that the pool has, or should have.
	DeviceProblems []DeviceProblem `json:"troubles"`
	// ClaimableDevices counts the devices in its ResourceSlices. It is nil unless DRA serves the pool.
	ClaimableDevices *int `json:"claimableDevices,omitempty"`
	// InDoubt tells that the node or the config can be to blame for one of its problems.
	InDoubt bool `json:"inDoubt,omitempty"`
}

// A Parent is the link of one port.
type Parent struct {
	Device     string     `json:"device"`
	Netdev     string     `json:"netdev"`
	Shape      rdma.Shape `json:"shape"`
	HasGateway bool       `json:"hasGateway"`
	// The other fields are empty for a saved snapshot of a host, which hides its addresses.
	// Range has the addresses for pods. Block repeats it if the network has a podSubnet.
	Range   string `json:"range,omitempty"`
	Block   string `json:"block,omitempty"`
	Gateway string `json:"gateway,omitempty"`
	// SwitchRoute is the route that the switch needs for a routed network.
	SwitchRoute string `json:"switchRoute,omitempty"`
	// OnLinkRoute is the subnet that the gateway of one L2 network must have on this link, if pods are to reach other links.
	OnLinkRoute string `json:"onLinkRoute,omitempty"`
}

// A DeviceProblem tells why a device is not healthy.
type DeviceProblem struct {
	Device  string `json:"device"`
	Cause   string `json:"cause"`
	Message string `json:"message"`
	// Condition is the condition of the Node that the problem makes False, if there is one.
	Condition string `json:"condition,omitempty"`
	// Awaited tells that the device has worked before, and still has time to come back, as after a boot.
	Awaited bool `json:"awaited,omitempty"`
}

// A Verdict gives the reason for which a device is in a pool, or out of it.
type Verdict struct {
	Device string `json:"device"`
	Reason string `json:"reason"`
	// Group is a shorter reason, without the values of the device. Several devices can share it.
	Group string `json:"group,omitempty"`
}
