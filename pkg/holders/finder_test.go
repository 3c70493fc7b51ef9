package holders

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	checkpointFile = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
	poolName       = grant.DeviceKind + "=rdma_ib"
	memlockName    = grant.HookKind + "=rdma_ib:memlock:1024"
	someClaim      = grant.ClaimID("0123456789abcdef")
)

// A fixture is a host with a finder. It is also kubelet's pod-resources API, and the API server's side of claims.
type fixture struct {
	podresources.UnimplementedPodResourcesListerServer
	*fakehost.Host
	t      *testing.T
	finder *Finder
	log    rig.Log

	mu      sync.Mutex
	pods    []*podresources.PodResources
	listErr error
	lists   int

	users     Users
	usersErr  error
	userReads int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Host: fakehost.New(t.TempDir()), t: t}
	readUsers := func(context.Context, string, string) (Users, error) {
		f.userReads++
		return f.users, f.usersErr
	}
	f.finder = NewFinder(f.Root, kubelet.PathsOf(f.Root, kubelet.DefaultRoot), readUsers, slog.New(slog.NewTextHandler(&f.log, nil)))
	return f
}

// An entry is one of the checkpoint.
type entry struct {
	uid, container string
	ids            map[int][]string
	record         grant.Record
	useCDI         bool
}

func (f *fixture) writeCheckpoint(entries ...entry) {
	f.t.Helper()
	type stored struct {
		PodUID, ContainerName, ResourceName string
		DeviceIDs                           map[int][]string
		AllocResp                           []byte
	}
	var all []stored
	for _, e := range entries {
		answer := e.record.Answer(e.useCDI)
		response := &v1beta1.ContainerAllocateResponse{Envs: answer.Env, Annotations: answer.Annotations}
		for _, file := range answer.Files {
			response.Devices = append(response.Devices, &v1beta1.DeviceSpec{HostPath: file})
		}
		for _, name := range answer.CDINames {
			response.CdiDevices = append(response.CdiDevices, &v1beta1.CDIDevice{Name: name})
		}
		encoded, err := proto.Marshal(response)
		rig.Must(f.t, err)
		all = append(all, stored{PodUID: e.uid, ContainerName: e.container, ResourceName: e.record.Resource, DeviceIDs: e.ids, AllocResp: encoded})
	}
	text, err := json.Marshal(all)
	rig.Must(f.t, err)
	f.Write(checkpointFile, `{"Data": {"PodDeviceEntries": `+string(text)+`}}`)
}

// writeClaim writes the spec of someClaim.
func (f *fixture) writeClaim(spec grant.ClaimSpec) {
	f.t.Helper()
	type device struct {
		Name           string              `json:"name"`
		ContainerEdits map[string][]string `json:"containerEdits"`
	}
	var devices []device
	for part, env := range spec {
		d := device{Name: "c" + string(someClaim) + "-" + part, ContainerEdits: map[string][]string{}}
		for name, value := range env {
			d.ContainerEdits["env"] = append(d.ContainerEdits["env"], name+"="+value)
		}
		devices = append(devices, d)
	}
	text, err := json.Marshal(devices)
	rig.Must(f.t, err)
	f.Write("/var/run/cdi/k8s-rdma-shared-dp-claim-"+string(someClaim)+".json", `{"kind": "`+grant.ClaimKind+`", "devices": `+string(text)+`}`)
}

// specOf returns the spec of a claim with one request.
func specOf(isRebuilt bool, records ...grant.Record) grant.ClaimSpec {
	claim := grant.Claim{ID: someClaim, Requests: make([][]grant.Share, 1), IsRebuilt: isRebuilt}
	for _, r := range records {
		claim.Requests[0] = append(claim.Requests[0], grant.Share{Record: r})
	}
	return claim.Spec(func(r grant.Record) []grant.Adapter { return r.Adapters })
}

// serve starts the pod-resources API with these pods.
func (f *fixture) serve(pods ...*podresources.PodResources) {
	f.t.Helper()
	f.pods = pods
	socket := f.finder.kubelet.PodResources
	rig.Must(f.t, os.MkdirAll(filepath.Dir(socket), 0o755))
	listener, err := kubelet.Listen(socket)
	rig.Must(f.t, err)
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, f)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	f.t.Cleanup(func() { server.Stop(); serving.Wait() })
}

func (f *fixture) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lists++
	return &podresources.ListPodResourcesResponse{PodResources: f.pods}, f.listErr
}

// askAgain calls Running once its last answer has become too old.
func (f *fixture) askAgain() (List, error) {
	f.finder.running.readAt = f.finder.running.readAt.Add(-cacheTime)
	return f.finder.Running()
}

func (f *fixture) expect(got List, err error, want ...Holder) {
	f.t.Helper()
	if diff := cmp.Diff(want, got.Holders); diff != "" || err != nil {
		f.t.Error(diff, err)
	}
}

func recordOf(key string) grant.Record {
	return grant.Record{Resource: "rdma/ib", Adapters: []grant.Adapter{{Key: key, Name: "mlx5_" + key}}, DeviceNames: []string{poolName + ":" + key}}
}

func TestTheCheckpointGivesEachContainersSlotsAndRecord(t *testing.T) {
	f := newFixture(t)
	withFiles := grant.Record{Resource: "rdma/ib", Adapters: recordOf("b").Adapters, Files: []string{"uverbs1"}, HookNames: []string{memlockName}}
	f.writeCheckpoint(
		entry{uid: "1", container: "main", ids: map[int][]string{1: {"a-1"}, 0: {"a-2", "a-0"}}, record: recordOf("a"), useCDI: true},
		entry{uid: "2", container: "side", ids: map[int][]string{-1: {"7"}}, record: withFiles},
	)
	got, err := f.finder.Checkpointed()
	f.expect(got, err,
		Holder{Pod: Pod{UID: "1"}, Container: "main", Record: recordOf("a"), Slots: []Slot{{ID: "a-0"}, {ID: "a-1", NUMANode: 1}, {ID: "a-2"}}},
		Holder{Pod: Pod{UID: "2"}, Container: "side", Record: withFiles, Slots: []Slot{{ID: "7", NUMANode: -1}}},
	)
}

func TestTheCheckpointIsDecodedOnlyAfterAChange(t *testing.T) {
	f := newFixture(t)
	write := func(uid string) {
		f.writeCheckpoint(entry{uid: uid, record: recordOf("a")})
		anHourAgo := time.Now().Add(-time.Hour)
		rig.Must(t, os.Chtimes(f.Path(checkpointFile), anHourAgo, anHourAgo))
	}
	write("1")
	first, _ := f.finder.Checkpointed()
	if again, _ := f.finder.Checkpointed(); &again.Holders[0] != &first.Holders[0] {
		t.Error("it was decoded again")
	}
	write("2")
	if got, _ := f.finder.Checkpointed(); got.Holders[0].Pod.UID != "2" {
		t.Errorf("after a change it gives %+v", got)
	}
	f.Write(checkpointFile, "{")
	if _, err := f.finder.Stored(); err == nil {
		t.Error("a damaged checkpoint gives no error")
	}
}

func TestTheStoredListIsCompleteOnlyIfEachHoldersNamesAreKnown(t *testing.T) {
	for name, c := range map[string]struct {
		hasCheckpoint bool
		claim         grant.ClaimSpec
		holders       int
		isComplete    bool
	}{
		"no sign of kubelet":       {},
		"a checkpoint":             {hasCheckpoint: true, holders: 1, isComplete: true},
		"and a claim":              {hasCheckpoint: true, claim: specOf(false, recordOf("b"), recordOf("c")), holders: 3, isComplete: true},
		"a claim that was rebuilt": {hasCheckpoint: true, claim: specOf(true, recordOf("b")), holders: 2},
		"a claim without a record": {hasCheckpoint: true, claim: grant.ClaimSpec{"0": {"A": "b"}}, holders: 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if c.hasCheckpoint {
				f.writeCheckpoint(entry{record: recordOf("a")})
			}
			if c.claim != nil {
				f.writeClaim(c.claim)
			}
			if got, err := f.finder.Stored(); err != nil || len(got.Holders) != c.holders || got.Complete != c.isComplete {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestACheckpointThatWasDeletedDoesNotShowThatNoPodIsLeft(t *testing.T) {
	f := newFixture(t)
	dir := f.finder.kubelet.PluginDirs[0]
	rig.Must(t, os.MkdirAll(dir, 0o755))
	rig.Must(t, os.WriteFile(kubelet.Socket(dir), nil, 0o600))
	expect := func(when string, want List) {
		t.Helper()
		if got, err := f.finder.Checkpointed(); err != nil || got.Complete != want.Complete || got.FromCheckpoint != want.FromCheckpoint {
			t.Errorf("%s, got %+v, %v", when, got, err)
		}
	}
	expect("before the first checkpoint", List{Complete: true})
	f.writeCheckpoint(entry{record: recordOf("a")})
	expect("with a checkpoint", List{Complete: true, FromCheckpoint: true})
	rig.Must(t, os.Remove(filepath.Join(dir, "kubelet_internal_checkpoint")))
	expect("once it is deleted", List{})
}
