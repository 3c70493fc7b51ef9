package metrics

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// cacheTime keeps several scrapers from using up kubelet's rate limit.
const cacheTime = 2 * time.Second

// timeout bounds the wait for kubelet, and that for the API server.
const timeout = 2 * time.Second

// A Finder finds out which pods hold which adapters, and whether they use them. It is safe for concurrent use.
//
// Allocate names no pod. kubelet's pod-resources API pairs slots with pod names,
// its checkpoint pairs them with pod UIDs and with what was granted, and the rdma
// cgroup counts by pod UID.
type Finder struct {
	kubelet           kubelet.Paths
	api               *node.Client
	cgroupDir, cdiDir string

	mu      sync.Mutex
	readAt  time.Time
	facts   facts
	users   map[claimName]node.Users
	journal *journal.Journal
}

// NewFinder returns a finder for the host under a root. Without a client, the holders of claims have no UID.
func NewFinder(hostRoot string, paths kubelet.Paths, api *node.Client, log *slog.Logger) *Finder {
	return &Finder{kubelet: paths, api: api, cgroupDir: filepath.Join(hostRoot, "/sys/fs/cgroup"), cdiDir: cdi.Dir(hostRoot), journal: journal.New(log)}
}

// mounted reports whether kubelet's pod-resources API is within reach.
func (f *Finder) mounted() bool {
	_, err := os.Stat(f.kubelet.PodResources)
	return err == nil
}

// Holders also counts the slots in use, by resource. It reports false if it cannot tell.
func (f *Finder) Holders(snapshot *pool.Snapshot) (holders []report.Holder, inUse map[string]int, ok bool) {
	if !f.mounted() {
		return nil, nil, false
	}
	facts := f.read()
	holders, inUse = facts.holders(snapshot)
	return holders, inUse, facts.err == nil
}

type facts struct {
	pods     []*podresources.PodResources
	err      error
	holdings map[slotKey]kubelet.Holding
	// claimHolders and claimed come from DRA. claimed counts, by resource, the devices that claims hold.
	claimHolders []report.Holder
	claimed      map[string]int
	// usage is keyed by pod UID and device.
	usage map[string]map[string]usage
}

type slotKey struct{ resource, container, id string }

// holders also counts the slots in use, by resource. It includes pods that hold what a removed pool gave.
func (f facts) holders(snapshot *pool.Snapshot) (holders []report.Holder, inUse map[string]int) {
	holders, inUse = slices.Clone(f.claimHolders), map[string]int{}
	counted := map[slotKey]bool{}
	for _, pod := range f.pods {
		for _, container := range pod.GetContainers() {
			for _, held := range container.GetDevices() {
				resource := held.GetResourceName()
				for _, id := range held.GetDeviceIds() {
					holding := f.holdings[slotKey{resource, container.GetName(), id}]
					variables := holding.Answer().GetEnvs()
					devices := devicesOf(variables, snapshot.Pool(resource), id)
					lacks := max(0, requestedFrom(resource, variables)-len(devices))
					for _, device := range devices {
						holder := holderOf(resource, device, pod, container, holding.PodUID)
						holder.Lacks = lacks
						holders = append(holders, holder)
					}
					if key := (slotKey{resource: resource, id: id}); !counted[key] {
						counted[key] = true
						inUse[resource]++
					}
				}
			}
		}
	}
	return holders, inUse
}

func holderOf(resource, device string, pod *podresources.PodResources, container *podresources.ContainerResources, uid string) report.Holder {
	return report.Holder{
		Adapter: report.Adapter{Resource: resource, Device: device}, Container: container.GetName(),
		Pod: report.Pod{Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: uid},
	}
}

// devicesOf returns what a slot was granted, by its container's variables. p is nil if its pool is gone.
func devicesOf(variables map[string]string, p *pool.Pool, id string) (devices []string) {
	for name, value := range variables {
		if strings.HasPrefix(name, config.GrantPrefix) {
			return strings.Split(value, ",")
		}
	}
	// Mellanox's plugin sets no variable, so for its pods today's pool is the best guess.
	if p != nil {
		grant, _ := p.Allocate([]string{id}) // a slot whose device is gone holds nothing
		for _, m := range grant.Members {
			devices = append(devices, m.Device.Name)
		}
	}
	return devices
}

// requestedFrom returns how many adapters a container asked for if it got fewer, and otherwise 0.
func requestedFrom(resource string, variables map[string]string) int {
	requested, _ := strconv.Atoi(variables[config.RequestedPrefix+config.EnvSuffix(resource)])
	return requested
}

func (f *Finder) read() facts {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) < cacheTime {
		return f.facts
	}
	f.facts = facts{holdings: map[slotKey]kubelet.Holding{}}
	f.facts.pods, f.facts.err = listPods(f.kubelet.PodResources)
	if code := status.Code(f.facts.err); code == codes.OK {
		f.journal.Set()
	} else if code != codes.Unavailable { // the front ends tell when kubelet is away
		e := journal.Failure(slog.LevelWarn, "the pod-resources API", "cannot tell which pods hold adapters", f.facts.err)
		e.Fact = code.String()
		f.journal.Set(e)
	}
	f.facts.claimHolders, f.facts.claimed = f.readClaims(f.facts.pods)
	uids := map[string]bool{}
	for _, h := range f.facts.claimHolders {
		uids[h.Pod.UID] = true
	}
	holdings, _ := f.kubelet.Holdings() // without them, today's pools stand in
	for _, h := range holdings {
		uids[h.PodUID] = true
		for _, ids := range h.IDs {
			for _, id := range ids {
				f.facts.holdings[slotKey{h.Resource, h.Container, id}] = h
			}
		}
	}
	f.facts.usage = readUsage(f.cgroupDir, uids)
	f.readAt = time.Now()
	return f.facts
}

func listPods(socket string) ([]*podresources.PodResources, error) {
	const maxBytes = 16 << 20
	conn, err := kubelet.GRPC(socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	list, err := podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{}, grpc.MaxCallRecvMsgSize(maxBytes))
	return list.GetPodResources(), err
}
