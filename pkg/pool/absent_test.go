package pool

import (
	"errors"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func nicOfModel(vendor, deviceID string) func(*rdma.Card) {
	return func(c *rdma.Card) { c.PCI.Vendor, c.PCI.DeviceID, c.Names = vendor, deviceID, []string{"eno1"} }
}

func TestSignsOfAnAbsentAdapter(t *testing.T) {
	const (
		byLinkType  = `"selectors": {"linkTypes": "ib"}`
		byAddress   = `"selectors": {"vendors": "15b3", "pciAddresses": "69:00.0"}`
		forThisNode = `"nodeSelector": {"a": "b"}, `
	)
	dead, unmet := []Cause{Dead}, []Cause{Unmet}
	for _, c := range []struct {
		name, keys string
		host       rdma.Host
		wantCauses []Cause
		wantSlots  slots
	}{
		{name: "a dead card", host: withCard(activeHost(1)), wantCauses: dead, wantSlots: bothHealthy},
		{
			name: "a dead card that the pool needs", keys: needsAll, host: withCard(activeHost(1)),
			wantCauses: dead, wantSlots: bothUnhealthy,
		},
		{
			name: "a dead card that may be another pool's",
			keys: needsAll + `"selectors": {"vendors": "15b3", "boardIDs": "board"}`,
			host: withCard(activeHost(1)), wantCauses: dead, wantSlots: bothHealthy,
		},
		{
			name: "a dead function of a management bridge", wantSlots: bothHealthy,
			host: withCard(hostWith(active("mlx5_0"), active("mlx5_1", ofKind(rdma.Management), atAddress("0000:69:00.1")))),
		},
		{name: "only a dead card", host: withCard(hostWith()), wantCauses: dead},
		{
			name: "an excluded card", keys: needsAll + `"exclude": {"pciAddresses": "69:*"}`,
			host: withCard(activeHost(1)), wantSlots: bothHealthy,
		},
		{
			name: "a card of another link layer", keys: `"selectors": {"vendors": "15b3", "linkTypes": "roce"}`,
			host: withCard(hostWith()),
		},
		{
			name: "a card of the members' model", keys: byLinkType, host: withCard(activeHost(1)),
			wantCauses: dead, wantSlots: bothHealthy,
		},
		{
			name: "a card of another model", keys: byLinkType,
			host: withCard(activeHost(1), nicOfModel("15b3", "101d")), wantSlots: bothHealthy,
		},
		{
			name: "a plain NIC of the selected vendor", keys: `"selectors": {"vendors": "8086"}`,
			host: withCard(hostWith(), nicOfModel("8086", "1521")),
		},
		{name: "a node without adapters", keys: `"health": {"minActiveDevices": 8}`},
		{name: "a nodeSelector expects an adapter", keys: forThisNode, wantCauses: unmet},
		{name: "a nodeSelector gets an adapter", keys: forThisNode, host: activeHost(1), wantSlots: bothHealthy},
		{name: "a dead card explains a nodeSelector", keys: forThisNode, host: withCard(hostWith()), wantCauses: dead},
		{name: "an empty address explains a nodeSelector", keys: forThisNode + needsAll + byAddress, wantCauses: unmet},
		{name: "exclusive mode explains a nodeSelector", keys: forThisNode, host: rdma.Host{Exclusive: true}},
		{
			name: "minActiveDevices expects more", keys: `"health": {"minActiveDevices": 80}`,
			host: hostWith(active("mlx5_0"), down("mlx5_1")), wantCauses: unmet, wantSlots: bothUnhealthy,
		},
		{
			name: "a needed address is empty", keys: needsAll + `"selectors": {"pciAddresses": ["69:00.0", "70:*"]}`,
			wantCauses: unmet,
		},
		{name: "an address that is not needed is empty", keys: byAddress},
		{name: "an address is empty, and health is off", keys: `"health": false, ` + byAddress},
		{
			name: "the selectors list the names of other nodes",
			keys: needsAll + `"selectors": {"rdmaDevices": ["mlx5_0", "mlx4_0"]}`, host: activeHost(1),
			wantSlots: bothHealthy,
		},
		{
			name: "a needed address has a dead card", keys: needsAll + byAddress,
			host: withCard(hostWith()), wantCauses: dead,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, c.keys, c.host)
			in.Labels = map[string]string{"a": "b"}
			p := settle(in).Pools[0]
			expect(t, "the causes", causesOf(p), c.wantCauses)
			expect(t, "the slots", slotsOf(p), c.wantSlots)
		})
	}
}

func TestTheProblemOfADeadCardNamesItsDriver(t *testing.T) {
	for driver, want := range map[string]string{"": "with no driver,", "mlx5_core": "with the driver mlx5_core,"} {
		p := settledPool(t, "", withCard(hostWith(), func(c *rdma.Card) { c.PCI.Driver = driver }))
		const card = "the card 0000:69:00.0 (15b3:1021) is on the PCI bus "
		expectText(t, "the problem", p.DeviceProblems[0].Fact, card+want)
	}
}

func TestAnAbsentAdapterIsReportedOnce(t *testing.T) {
	const keys = needsAll + `"selectors": {"vendors": "15b3", "pciAddresses": "69:00.0"}`
	withAdapter := activeHost(1, atAddress(cardAddress))
	memory := settle(input(t, keys, withAdapter)).Memory
	for _, c := range []struct {
		name   string
		memory Memory
		host   rdma.Host
		want   Cause
	}{
		{name: "a member is gone", memory: memory, host: hostWith(), want: Lost},
		{name: "a member has left a dead card", memory: memory, host: withCard(hostWith()), want: Lost},
		{name: "it is dead after a reboot", memory: memory.AfterReboot(), host: withCard(hostWith()), want: Dead},
		{
			name: "it is withheld after a reboot", memory: memory.AfterReboot(),
			host: activeHost(1, atAddress(cardAddress), withoutFile(rdma.Uverbs)), want: Withheld,
		},
	} {
		p := settleWith(c.memory, input(t, keys, c.host)).Pools[0]
		expect(t, c.name, causesOf(p), []Cause{c.want})
	}
}

func TestTheProblemOfAMemberDoesNotExplainAMissingAdapter(t *testing.T) {
	memory := settle(input(t, needsAll, activeHost(2))).Memory.AfterReboot()
	p := settleWith(memory, input(t, needsAll, hostWith(down("mlx5_0")))).Pools[0]
	expect(t, "the causes", causesOf(p), []Cause{Down, Missing})
	expectText(t, "the problem", p.OtherProblems[0].Fact, "lacks 1 of the adapters that it had before the reboot")
}

func TestNothingIsAbsentWhileTheHostIsNotScanned(t *testing.T) {
	const keys = needsAll + `"nodeSelector": {"a": "b"}, "selectors": {"pciAddresses": ["69:00.0", "70:00.0"]}`
	in := input(t, keys, activeHost(1, atAddress(cardAddress)))
	in.Labels = map[string]string{"a": "b"}
	memory := settle(in).Memory
	in.Host, in.ScanError = hostWith(), errors.New("no sysfs")
	expect(t, "the causes after a restart", causesOf(settleWith(memory, in).Pools[0]), nil)
	expect(t, "the causes after a reboot", causesOf(settleWith(memory.AfterReboot(), in).Pools[0]), nil)
}

func TestAnInterfaceWithoutAnRDMADeviceNeedsItsDriver(t *testing.T) {
	const advice = `bond0 has no RDMA device: load its RDMA driver with "modprobe bnxt_re"`
	for _, c := range []struct {
		name, ifNames string
		devices       []rdma.Device
		wantWarning   string
	}{
		{name: "its exact name", ifNames: "bond0", wantWarning: advice},
		{name: "a glob that matches nothing else", ifNames: "bond*", wantWarning: advice},
		{
			name: "a glob that matches a member", ifNames: "bond*",
			devices: activeHost(1, withInterface("bond1")).Devices,
		},
	} {
		host := hostWith(c.devices...)
		host.PlainNICs = []rdma.NIC{{Names: []string{"ens1", "bond0"}, Driver: "bnxt_en"}}
		p := settledPool(t, `"selectors": {"ifNames": "`+c.ifNames+`"}`, host)
		expectText(t, c.name, warningsOf(p), c.wantWarning)
	}
}

func TestANICBesideItsTwinIsDeadOnlyIfThePoolSurelyWantsIt(t *testing.T) {
	host := withCard(activeHost(1), nicOfModel("15b3", "1021"))
	newNode(t, "").settle(host).expect("by its vendor", ofNode(Dead))
	newNode(t, `"selectors": {"rdmaDevices": "mlx5_0"}`).settle(host).expect("by the name of another", nobody)
}

func TestAnAddressThatIsEmptySinceTheRebootIsOnlyMissing(t *testing.T) {
	n := newNode(t, needsAll+`"selectors": {"pciAddresses": "69:00.0"}`).settle(activeHost(1, atAddress(cardAddress)))
	n.reboot().scan(hostWith()).wait(returnTime).expect("after the reboot", ofNode(Missing))
}
