package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestADeviceThatNoPodCouldUseIsWithheld(t *testing.T) {
	for _, c := range []struct {
		name, keys string
		device     change
		// wantReason is empty if the device is a member.
		wantReason string
	}{
		{
			name: "no uverbs file", keys: `"deviceFiles": "umad"`, device: withoutFile(rdma.Uverbs),
			wantReason: `has its uverbs: if that lasts, run "modprobe -a ib_uverbs"`,
		},
		{
			name: "no rdma_cm file", device: withoutFile(rdma.RDMACM),
			wantReason: `run "modprobe -a rdma_ucm", or remove that kind of file from deviceFiles`,
		},
		{
			name: "no umad file", keys: `"deviceFiles": ["uverbs", "umad"]`, device: withoutFile(rdma.Umad),
			wantReason: `run "modprobe -a ib_umad"`,
		},
		{name: "no umad file, and none is wanted", device: withoutFile(rdma.Umad)},
		{name: "no issm file", keys: `"deviceFiles": ["uverbs", "issm"]`, device: withoutFile(rdma.Issm)},
		{name: "a name that is not UTF-8", device: named("mlx\xff"), wantReason: "its name is not valid UTF-8"},
		{name: "a name with a comma", device: named("a,b"), wantReason: "its name has a comma"},
		{
			name: "a name with a colon, and a preset", keys: nccl, device: named("a:b"),
			wantReason: "its name has a colon",
		},
		{
			name: "a name with a colon, and env", keys: `"env": {"A": "{ports}"}`, device: named("a:b"),
			wantReason: "its name has a colon",
		},
		{name: "a name with a colon, and no list", device: named("a:b")},
		{name: "it has never answered", device: unidentified, wantReason: "it does not answer, and is not fully known"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := settledPool(t, c.keys, activeHost(1, c.device))
			expectText(t, "the pool's problem", p.MainProblem().Message(), c.wantReason)
			expectText(t, "the verdict's problem", p.Verdicts[0].Problem.Message(), c.wantReason)
			wantSlots := noSlots
			if c.wantReason == "" {
				wantSlots = bothHealthy
			}
			expect(t, "the slots", slotsOf(p), wantSlots)
		})
	}
}

func TestANewAdapterIsNoFaultWhileItHasTimeToAnswer(t *testing.T) {
	pending := func(d *rdma.Device) { d.Pending, d.Ports[0].State = true, rdma.NoAnswer }
	for _, c := range []struct {
		name        string
		device      rdma.Device
		wantMembers []string
	}{
		{name: "its kind is known", device: down("mlx5_1", pending), wantMembers: []string{"mlx5_0", "mlx5_1"}},
		{name: "its kind is unknown", device: down("mlx5_1", pending, unidentified), wantMembers: []string{"mlx5_0"}},
	} {
		p := build(nil, input(t, "", hostWith(active("mlx5_0"), c.device)), atSecond(0)).Pools[0]
		expect(t, c.name+": the members", namesOf(p.Members), c.wantMembers)
		expect(t, c.name+": the causes", causesOf(p), []Cause{Pending})
		expectNoFaultOfTheNode(t, p)
	}
}

func TestAnAdapterWithoutAnInterfaceWaitsIfOneCouldExcludeIt(t *testing.T) {
	const keys = `"exclude": {"ifNames": "ib1"}`
	runTimelines(t, []timeline{
		{name: "for a minute, and only once", keys: keys, steps: []step{
			{second: 0, host: activeHost(1), want: noSlots},
			{second: 59, host: activeHost(1), want: noSlots},
			{second: 60, host: activeHost(1), want: bothHealthy},
			{second: 61, host: hostWith(), want: bothUnhealthy},
			{second: 62, host: activeHost(1), want: bothHealthy},
		}},
		{name: "until it has an interface", keys: keys, steps: []step{
			{second: 0, host: activeHost(1), want: noSlots},
			{second: 1, host: activeHost(1, withInterface("ib0")), want: bothHealthy},
		}},
	})
}

func TestDoubtAboutAnExcludedNameKeepsTheDeviceOut(t *testing.T) {
	const exclude = `"exclude": {"ifNames": "storage"}, `
	withName := hostWith(active("mlx5_0"), active("mlx5_1", withInterface("storage")))
	before := settle(input(t, exclude+`"resourceName": "old"`, withName))
	altNamesUnknown := activeHost(2, roce, netlinkPending)
	for _, c := range []struct {
		name, keys  string
		host        rdma.Host
		wantMembers []string
	}{
		{name: "its interface is gone", keys: exclude, host: activeHost(2), wantMembers: []string{"mlx5_0"}},
		{name: "exclude no longer has the name", host: activeHost(2), wantMembers: []string{"mlx5_0", "mlx5_1"}},
		{name: "alternative names are unknown", keys: exclude, host: altNamesUnknown},
		{name: "they are unknown, and do not matter", host: altNamesUnknown, wantMembers: []string{"mlx5_0", "mlx5_1"}},
	} {
		p := build(before, input(t, c.keys, c.host), atSecond(61)).Pool("rdma/ib") // the pool has a new name, too
		expect(t, c.name, namesOf(p.Members), c.wantMembers)
	}
}

func TestRawEthernetJoinsOnlyAPoolThatNamesIt(t *testing.T) {
	host := hostWith(active("mlx5_0"), active("mlx5_1", rawEthernet))
	for selectors, want := range map[string][]string{
		`{"vendors": "15b3"}`:       {"mlx5_0"},
		`{"kinds": "pf"}`:           {"mlx5_0"},
		`{"rdmaDevices": "mlx5_*"}`: {"mlx5_0", "mlx5_1"},
	} {
		expect(t, selectors, namesOf(settledPool(t, `"selectors": `+selectors, host).Members), want)
	}
}

func TestAPoolThatNothingMatchesNamesTheClosestDeviceFirst(t *testing.T) {
	p := settledPool(t, `"selectors": {"ifNames": "mlx5_3"}`, activeHost(4))
	const want = `mlx5_3: ifNames wants "mlx5_3", but it has none ` +
		`(mlx5_3 is the RDMA device's name: use rdmaDevices); ` +
		`mlx5_0: ifNames wants "mlx5_3", but it has none (and 2 more)`
	expect(t, "the near matches", p.NearMatches(), want)
	expect(t, "the group of a far device", p.Verdicts[0].Group, `ifNames wants "mlx5_3"`)

	expect(t, "with a member", settledPool(t, "", activeHost(1)).NearMatches(), "")
	expect(t, "with a withheld device", settledPool(t, "", activeHost(1, unidentified)).NearMatches(), "")
}

func TestOnlyAnOptionalFileCanBeTakenOutOfDeviceFiles(t *testing.T) {
	verdict := settledPool(t, "", activeHost(1, withoutFile(rdma.Uverbs), withoutFile(rdma.RDMACM))).Verdicts[0]
	expect(t, "the missing files", verdict.Missing, []rdma.FileKind{rdma.Uverbs, rdma.RDMACM})
	expect(t, "the fix", verdict.Problem.Fix, `if that lasts, run "modprobe -a ib_uverbs rdma_ucm"`)
}

func TestTheLimitOfASlotIsOnlyARemark(t *testing.T) {
	inGen4Slot := func(d *rdma.Device) {
		d.PCIe = []rdma.PCIeLink{{Speed: 16, MaxSpeed: 16, Width: 16, MaxWidth: 16, UpperEndIsLess: true}}
	}
	p := settledPool(t, `"health": {"minRateGbps": 400}`, activeHost(1, inGen4Slot))
	expectText(t, "the verdict", p.Verdicts[0].Reason, "matches vendors 15b3. Its PCIe slot supports only x16 at 16 GT/s")
	expect(t, "the problems", len(p.DeviceProblems)+len(p.Warnings), 0)
}
