// Package cdi keeps Container Device Interface specs in step with the pools.
//
// kubelet replays an allocation at each container restart. With CDI it replays
// names, which the runtime resolves to that day's device files.
package cdi

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

const (
	vendor = "k8s-rdma-shared-dp"
	kind   = vendor + "/rdma"
	// filePrefix starts the name of each of our files.
	filePrefix = vendor + "-"
)

// Devices returns the qualified names that give a container these members of the pool.
func Devices(p *pool.Pool, members []pool.Member) []string {
	if !p.Config.PerDevice {
		return []string{kind + "=" + poolName(p)}
	}
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = kind + "=" + memberName(p, m)
	}
	return names
}

// PoolOf returns the prefix and the name of the pool behind a name from [Devices].
func PoolOf(qualifiedName string) (p config.Pool, ok bool) {
	device, ok := strings.CutPrefix(qualifiedName, kind+"=")
	device, _, _ = strings.Cut(device, ":")
	p.Prefix, p.Name, _ = strings.Cut(device, "_")
	return p, ok
}

// Annotations names the devices for a kubelet or runtime that is too old for
// the CDI field. Of two equal keys kubelet keeps one, so each resource has its own.
func Annotations(p *pool.Pool, devices []string) map[string]string {
	return map[string]string{"cdi.k8s.io/" + vendor + "_" + hash(p): strings.Join(devices, ",")}
}

// poolName is unambiguous, since a prefix has no underscore.
func poolName(p *pool.Pool) string { return p.Config.Prefix + "_" + p.Config.Name }

func memberName(p *pool.Pool, m pool.Member) string { return poolName(p) + ":" + m.Device.Key }

func hash(p *pool.Pool) string {
	sum := sha256.Sum256([]byte(p.Config.Resource()))
	return fmt.Sprintf("%x", sum[:8])
}

func fileName(p *pool.Pool) string { return filePrefix + hash(p) + ".json" }

// poolDevices defines the names of both allocation modes, so that a running
// pod's containers still restart after the mode has changed.
func poolDevices(p *pool.Pool) []specs.Device {
	devices := appendDevice(nil, poolName(p), pool.Files(p.Members))
	for _, m := range p.Members {
		devices = appendDevice(devices, memberName(p, m), m.Files)
	}
	return devices
}

// appendDevice leaves out a device without files, which would make the whole spec invalid.
func appendDevice(devices []specs.Device, name string, files []string) []specs.Device {
	if len(files) == 0 {
		return devices
	}
	d := specs.Device{Name: name}
	for _, file := range files {
		d.ContainerEdits.DeviceNodes = append(d.ContainerEdits.DeviceNodes, &specs.DeviceNode{Path: file, Permissions: "rw"})
	}
	return append(devices, d)
}

// encode uses the lowest version that serves: a runtime refuses any that it does not know.
func encode(kind string, devices []specs.Device) (data []byte, err error) {
	spec := &specs.Spec{Kind: kind, Devices: devices}
	if spec.Version, err = specs.MinimumRequiredVersion(spec); err != nil {
		return nil, err
	}
	return json.MarshalIndent(spec, "", "  ")
}
