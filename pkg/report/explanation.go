package report

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An Explanation is a snapshot in its public JSON form. Its lists are never null.
type Explanation struct {
	// Node is the node's name, if that is known.
	Node    string   `json:"node,omitempty"`
	Devices []Device `json:"devices"`
	Pools   []Pool   `json:"pools"`
	// Warnings are those that belong to no pool.
	Warnings []string `json:"warnings"`
	// ConfigHash is the start of the SHA-256 of the config that is shown.
	ConfigHash string `json:"configHash,omitempty"`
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
	// SubDevices are the SMI devices whose files are among Files.
	SubDevices []string `json:"subDevices,omitempty"`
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
	AtMost     bool `json:"-"`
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

	// isInDoubt tells that the node or the config can be to blame for one of its problems.
	isInDoubt bool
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
}

// A Verdict gives the reason for which a device is in a pool, or out of it.
type Verdict struct {
	Device string `json:"device"`
	Reason string `json:"reason"`

	// group is a shorter reason, without the values of the device. Several devices can share it.
	group string
}
