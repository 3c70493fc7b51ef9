package faults

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// These match the files of each kind of spec.
const (
	poolSpecs    = cdiDir + "/k8s-rdma-shared-dp-????????????????.json"
	programSpecs = cdiDir + "/k8s-rdma-shared-dp-program-*.json"
	hookSpecs    = cdiDir + "/k8s-rdma-shared-dp-hook-*.json"
	claimSpecs   = cdiDir + "/k8s-rdma-shared-dp-claim-*.json"
)

// mellanoxKind is that of the names for pods that Mellanox's plugin has admitted. Each stays for as long as its card does.
const mellanoxKind = "nvidia.com/net-rdma"

var errUndefined = errors.New("it does not resolve")

func truncate(path string) error { return os.Truncate(path, 0) }

func (w *world) damageSpec(damage func(path string) error) {
	kind := pick(w, []string{poolSpecs, hookSpecs, programSpecs, claimSpecs})
	if kind == claimSpecs {
		w.noteClaimDamage()
	}
	if path, ok := pickIfAny(w, w.glob(kind)); ok {
		_ = damage(path) // the daemon may have removed it
	}
}

func (w *world) deleteCDIFolder() {
	w.noteClaimDamage()
	_ = os.RemoveAll(w.Path(cdiDir)) // the daemon may be filling it again
}

func (w *world) fillCDIFolder() {
	w.noteClaimDamage()
	w.fill(cdiDir)
}

// readSpecs reads the CDI folder as a runtime does.
func (w *world) readSpecs() *library.Cache {
	cache, err := library.NewCache(library.WithSpecDirs(w.Path(cdiDir)), library.WithAutoRefresh(false))
	rig.Must(w.t, err)
	return cache
}

// cardsBehind returns the cards that one of a pool's CDI names should give today.
func cardsBehind(name string, p *pool.Pool) []int {
	device, _ := grant.ParseDevice(name)
	return slices.DeleteFunc(membersOf(p), func(number int) bool { return device.Key != "" && device.Key != addressOf(number) })
}

// checkPoolSpecs checks the name of each whole pool, whether or not a pod holds it.
func (w *world) checkPoolSpecs(truth *pool.Snapshot) error {
	for _, p := range truth.Pools {
		if err := w.checkNames([]string{grant.Device{Resource: p.Config.Resource()}.Name()}, p); err != nil {
			return err
		}
	}
	return nil
}

// checkHeldNames checks the CDI names of each pod whose pool is in the config.
func (w *world) checkHeldNames(truth *pool.Snapshot) error {
	for _, held := range w.pods {
		p := truth.Pool(held.grant.Resource)
		if p == nil {
			continue
		}
		if err := w.checkNames(held.grant.CDINames(), p); err != nil {
			return fmt.Errorf("%s: %w", held.name, err)
		}
	}
	return nil
}

// checkNames checks names of a pool's devices and of its hook.
func (w *world) checkNames(names []string, p *pool.Pool) error {
	if len(names) == 0 {
		return nil
	}
	specs := w.readSpecs()
	for _, name := range names {
		var err error
		if _, isHook := grant.ParseHook(name); isHook {
			err = w.checkHook(specs.GetDevice(name))
		} else {
			err = w.checkDeviceFiles(specs.GetDevice(name), cardsBehind(name, p))
		}
		if err != nil {
			return fmt.Errorf("the CDI name %s: %w", name, err)
		}
	}
	return nil
}

// checkDeviceFiles checks that a CDI device gives the files of exactly these cards. It is nil if its name does not resolve.
func (w *world) checkDeviceFiles(device *library.Device, want []int) error {
	if device == nil && len(want) == 0 {
		return nil
	}
	if device == nil {
		return errUndefined
	}
	var got []int
	for _, file := range device.ContainerEdits.DeviceNodes {
		if isShared(file.Path) {
			continue
		}
		owner := w.ownerOf(file.Path)
		if owner == nil {
			return fmt.Errorf("it gives %s, which is gone", file.Path)
		}
		got = append(got, owner.number)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		return fmt.Errorf("it gives the cards %v, want %v", got, want)
	}
	return nil
}

// expectNoLeftovers retires a pool, some names of the hook and a release. It waits until only what is in use remains.
func (w *world) expectNoLeftovers() {
	w.endAllPods()
	w.repairCards()
	w.configure(restingConfig())
	w.settle()
	holder := w.admitOnCard("default", 1)
	w.configure(simnode.Pools(entry(even, keys{"memlock": "2Gi"}), entry(odd, keys{"memlock": "2Gi"})))
	w.settle()
	w.upgrade()
	w.configure(simnode.Pools(entry(odd, nil)))
	w.settle()

	rig.Must(w.t, rig.Poll(3*time.Minute, time.Second, func() error { return w.checkNoLeftovers(holder.grant) }))
	w.awaitTruth() // the pod still has all that it needs
}

// checkNoLeftovers is for a node with one pool, which has no memlock any more, and with one pod.
func (w *world) checkNoLeftovers(held grant.Record) error {
	specs := w.readSpecs()
	for _, name := range specs.ListDevices() {
		device, _ := grant.ParseDevice(name)
		isInUse := device.Resource == held.Resource || slices.Contains(held.HookNames, name)
		if !isInUse && !strings.HasPrefix(name, mellanoxKind) {
			return fmt.Errorf("the CDI name %s is left", name)
		}
	}
	if files := w.glob(cdiDir + "/*"); len(files) != 4 {
		return fmt.Errorf("the CDI folder has %v, want the specs of one pool, of its hook, of its program and of Mellanox's names", files)
	}
	if copies := w.glob(hookDir + "/*"); len(copies) != 2 {
		return fmt.Errorf("the hook's folder has %v, want the two copies of the running instance", copies)
	}
	return nil
}
