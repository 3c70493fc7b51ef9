// Package holders finds out which pods hold which adapters, and whether they use them.
//
// Allocate names no pod. kubelet's pod-resources API pairs slots with pod names,
// its checkpoint pairs them with pod UIDs and with what was granted, and the rdma
// cgroup counts by pod UID.
package holders

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/jobenv"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/unixsocket"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// cacheTime keeps several scrapers from using up kubelet's rate limit.
const cacheTime = 2 * time.Second

// A Finder is safe for concurrent use.
type Finder struct {
	// Socket is kubelet's pod-resources socket, which need not exist.
	Socket string
	// The rest may be zero.
	Holdings          func() ([]plugin.Holding, error)
	CgroupDir, CDIDir string

	mu     sync.Mutex
	readAt time.Time
	facts  facts
}

type facts struct {
	pods     []*podresources.PodResources
	err      error
	holdings map[slotKey]plugin.Holding
	// claimHolders and claimed come from DRA.
	claimHolders []claimHolder
	claimed      map[string]int
	// usage is keyed by pod UID and device.
	usage map[string]map[string]Usage
}

type slotKey struct{ resource, container, id string }

// A Holder is a container with one of its devices.
type Holder struct {
	Resource, Device, Namespace, Pod, Container string
	// Usage is that of the whole pod, and nil if it is not known.
	Usage *Usage
}

// An Answer is what kubelet and the kernel say.
type Answer struct {
	// Mounted tells that the socket exists, and Up that kubelet answered.
	Mounted, Up bool
	// Holders may repeat.
	Holders []Holder
	// InUse counts slots by resource.
	InUse map[string]int
	// Claimed counts, by resource, the devices that claims hold.
	Claimed map[string]int
}

// Find answers for the pools of a snapshot, and for pods that hold what a removed pool gave.
func (f *Finder) Find(snapshot *pool.Snapshot) Answer {
	if _, err := os.Stat(f.Socket); err != nil {
		return Answer{}
	}
	facts := f.read()
	answer := Answer{Mounted: true, Up: facts.err == nil, InUse: map[string]int{}, Claimed: facts.claimed}
	counted := map[slotKey]bool{}
	for _, pod := range facts.pods {
		for _, container := range pod.GetContainers() {
			holder := Holder{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: container.GetName()}
			for _, held := range container.GetDevices() {
				holder.Resource = held.GetResourceName()
				for _, id := range held.GetDeviceIds() {
					answer.Holders = append(answer.Holders, facts.holdersOf(holder, id, snapshot)...)
					if key := (slotKey{resource: holder.Resource, id: id}); !counted[key] {
						counted[key] = true
						answer.InUse[holder.Resource]++
					}
				}
			}
		}
	}
	for _, h := range facts.claimHolders {
		answer.Holders = append(answer.Holders, facts.withUsage(h.Holder, h.podUID))
	}
	return answer
}

func (f facts) withUsage(holder Holder, podUID string) Holder {
	if usage, ok := f.usage[podUID][holder.Device]; ok {
		holder.Usage = &usage
	}
	return holder
}

func (f facts) holdersOf(holder Holder, id string, snapshot *pool.Snapshot) []Holder {
	holding := f.holdings[slotKey{holder.Resource, holder.Container, id}]
	var devices []string
	for name, value := range holding.Env {
		if strings.HasPrefix(name, jobenv.GrantPrefix) {
			devices = strings.Split(value, ",")
		}
	}
	// Mellanox's plugin sets no variable, so for its pods today's pool is the best guess.
	if p := snapshot.Pool(holder.Resource); devices == nil && p != nil {
		grant, _ := p.Grant([]string{id}) // a slot whose device is gone holds nothing
		for _, m := range grant.Members {
			devices = append(devices, m.Device.Name)
		}
	}
	holders := make([]Holder, len(devices))
	for i, device := range devices {
		holder.Device = device
		holders[i] = f.withUsage(holder, holding.PodUID)
	}
	return holders
}

func (f *Finder) read() facts {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) < cacheTime {
		return f.facts
	}
	f.facts = facts{holdings: map[slotKey]plugin.Holding{}}
	f.facts.pods, f.facts.err = listPods(f.Socket)
	f.facts.claimHolders, f.facts.claimed = readClaims(f.facts.pods, f.CDIDir)
	uids := map[string]bool{}
	for _, h := range f.facts.claimHolders {
		uids[h.podUID] = true
	}
	if f.Holdings != nil {
		holdings, _ := f.Holdings() // without them, today's pools stand in
		for _, h := range holdings {
			uids[h.PodUID] = true
			for _, ids := range h.IDs {
				for _, id := range ids {
					f.facts.holdings[slotKey{h.Resource, h.Container, id}] = h
				}
			}
		}
	}
	f.facts.usage = readUsage(f.CgroupDir, uids)
	f.readAt = time.Now()
	return f.facts
}

func listPods(socket string) ([]*podresources.PodResources, error) {
	const (
		timeout  = 2 * time.Second
		maxBytes = 16 << 20
	)
	conn, err := unixsocket.GRPC(socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	list, err := podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{}, grpc.MaxCallRecvMsgSize(maxBytes))
	return list.GetPodResources(), err
}
