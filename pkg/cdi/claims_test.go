package cdi

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	forDRA = `{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib*", "allocationMode": "perDevice", "envPresets": "nccl", "apis": "dra"}`
	someID = grant.ClaimID("0123456789abcdef")
)

// prepare adds a claim for the first adapter, and returns the path of its spec.
func (f *fixture) prepare() string {
	f.t.Helper()
	f.sync(forDRA)
	p := f.folder.snapshot.Pools[0]
	rig.Must(f.t, f.folder.AddClaim(grant.Claim{ID: someID, Requests: [][]grant.Share{{p.ShareOf(p.Members[:1])}}}))
	return f.folder.path(claimFileName(someID))
}

// prepareWithoutRecord leaves the spec that the release 3488db8 writes for the same claim.
func (f *fixture) prepareWithoutRecord() {
	f.t.Helper()
	path := f.prepare()
	spec := ReadClaims(f.Root)[someID]
	delete(spec, "record")
	data, err := encodeClaim(someID, spec)
	rig.Must(f.t, err)
	rig.Must(f.t, os.WriteFile(path, data, 0o644))
	f.restart(allDuties)
}

// expectList takes the value of NCCL_IB_HCA that the claim should give, or "" if its name should not be defined.
func (f *fixture) expectList(want string) {
	f.t.Helper()
	device := f.resolve(someID.Name("0"))
	if device == nil && want == "" {
		return
	}
	if device == nil || !slices.Contains(device.ContainerEdits.Env, "NCCL_IB_HCA="+want) {
		f.t.Errorf("the claim gives %+v, want %q", device, want)
	}
}

func TestAClaimsListFollowsItsAdapter(t *testing.T) {
	for name, prepare := range map[string]func(*fixture){
		"this instance has prepared it":    func(f *fixture) { f.prepare() },
		"an earlier instance has":          func(f *fixture) { f.prepare(); f.restart(allDuties) },
		"a release without its record has": func(f *fixture) { f.prepareWithoutRecord(); f.sync(forDRA) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			prepare(f)
			f.expectList("=mlx5_0:1")
			f.swapAdapters()
			f.sync(forDRA)
			f.expectList("=mlx5_1:1")
			if version := f.resolve(someID.Name("0")).GetSpec().Version; version != "0.3.0" {
				t.Error("the spec needs the version", version)
			}
			if claim, _ := f.folder.Claim(someID); claim.Shares()[0].Adapters[0].Key != first {
				t.Errorf("the record is %+v", claim)
			}
		})
	}
}

func TestAnEditOfThePoolDoesNotReachAClaim(t *testing.T) {
	edited := strings.Replace(forDRA, `"envPresets": "nccl"`, `"env": {"NCCL_IB_HCA": "{devices}"}`, 1)
	for name, prepare := range map[string]func(*fixture){
		"with a record":    func(f *fixture) { f.prepare() },
		"without a record": (*fixture).prepareWithoutRecord,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			prepare(f)
			f.sync(edited)
			f.expectList("=mlx5_0:1")
		})
	}
}

func TestADamagedClaimIsMendedUnlessAnotherInstanceMayHaveUnpreparedIt(t *testing.T) {
	empty := func(path string) error { return os.Truncate(path, 0) }
	for name, c := range map[string]struct {
		damage  func(path string) error
		hasPeer bool
		want    string
	}{
		"emptied":                {damage: empty, want: "=mlx5_0:1"},
		"emptied, beside a peer": {damage: empty, hasPeer: true, want: "=mlx5_0:1"},
		"deleted":                {damage: os.Remove, want: "=mlx5_0:1"},
		"deleted, beside a peer": {damage: os.Remove, hasPeer: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			rig.Must(t, c.damage(f.prepare()))
			f.next.Alone = !c.hasPeer
			f.sync(forDRA)
			f.next.Alone = true
			f.sync(forDRA)
			f.expectList(c.want)
		})
	}
}

func TestARemovedClaimStaysAway(t *testing.T) {
	f := newFixture(t)
	f.prepare()
	for range 2 {
		rig.Must(t, f.folder.RemoveClaim(someID))
		f.sync(forDRA)
	}
	if claims := ReadClaims(f.Root); len(claims) > 0 {
		t.Error("got", claims)
	}
}

func TestAClaimWithoutARecordIsForgottenWithItsFile(t *testing.T) {
	f := newFixture(t)
	f.Write("/var/run/cdi/"+claimFileName(someID), "")
	f.sync(forDRA)
	f.Delete("/var/run/cdi/" + claimFileName(someID))
	f.sync(forDRA)
	if len(f.folder.claims) > 0 || f.has(claimFileName(someID)) {
		t.Error("it is still known")
	}
}

func TestAnInstanceWithoutDRALeavesClaimsAlone(t *testing.T) {
	f := newFixture(t)
	f.prepare()
	f.restart(Duties{Pools: true})
	f.swapAdapters()
	f.sync(forDRA)
	f.expectList("=mlx5_0:1")
}

func TestAClaimThatCannotBeWrittenGoesOnlyIfItsNamesAreWrong(t *testing.T) {
	f := newFixture(t)
	f.prepareWithoutRecord()
	f.leaveNoRoom()
	if result := f.folder.Sync(f.contents(forDRA)); result.Err == nil {
		t.Error("the failure is not told")
	}
	f.expectList("=mlx5_0:1")
	f.swapAdapters()
	f.folder.Sync(f.contents(forDRA))
	f.expectList("")
}

func TestWhichFilesBelongToClaims(t *testing.T) {
	for file, want := range map[string]bool{
		claimFileName(someID): true, claimFileName(someID) + ".KILLED.tmp": false, poolFile("rdma/ib"): false,
	} {
		if id, ok := claimIDOf(file); ok != want || ok && id != someID {
			t.Errorf("%s gives %s, %t", file, id, ok)
		}
	}
}

func TestAClaimKeepsAnOlderHookWhenTheWholeFolderIsLost(t *testing.T) {
	f := newFixture(t)
	f.sync(withHook)
	p := f.folder.snapshot.Pools[0]
	rig.Must(t, f.folder.AddClaim(grant.Claim{ID: someID, Requests: [][]grant.Share{{p.ShareOf(p.Members)}}}))
	f.sync(whole)

	f.Delete("/var/run/cdi")
	f.sync(whole) // Held lacks the claim's names, since it was read from the folder
	f.expectDefined(someID.Name("0"), true)
	f.expectDefined(hookName, true)
}
