package pool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An adapter is a device at one time. Its name and the number of its files can change, and its key cannot.
type adapter struct {
	key, name string
	files     int
}

// hostOf gives the adapter with the key c the PCI address 0c:00.0, and so on.
func hostOf(adapters ...adapter) rdma.Host {
	var host rdma.Host
	for _, a := range adapters {
		d := active(fmt.Sprint("mlx5_", a.files), named(a.name), withKey(a.key))
		d.PCI.Address = "0000:0" + a.key + ":00.0"
		host.Devices = append(host.Devices, d)
	}
	slices.SortFunc(host.Devices, func(a, b rdma.Device) int { return rdma.CompareNames(a.Name, b.Name) })
	return host
}

// In each startCase, the pod was admitted with the adapters a and b. The pool excludes c.
var (
	adapterA = adapter{key: "a", name: "mlx5_0", files: 0}
	adapterB = adapter{key: "b", name: "mlx5_1", files: 1}
	adapterC = adapter{key: "c", name: "mlx5_2", files: 2}

	atAdmission  = hostOf(adapterA, adapterB, adapterC)
	aAndBSwapped = hostOf(
		adapter{key: "a", name: "mlx5_1", files: 1},
		adapter{key: "b", name: "mlx5_0", files: 0},
		adapterC)
	aAndCSwapped = hostOf(
		adapter{key: "a", name: "mlx5_2", files: 2},
		adapterB,
		adapter{key: "c", name: "mlx5_0", files: 0})
	aRenamed = hostOf(
		adapter{key: "a", name: "mlx5_00", files: 0},
		adapterB,
		adapterC)
	newAddresses = hostOf(
		adapter{key: "d", name: "mlx5_0", files: 0},
		adapter{key: "e", name: "mlx5_1", files: 1},
		adapterC)
	newMemberHasFilesOfB = hostOf(
		adapterA,
		adapter{key: "b", name: "mlx5_3", files: 3},
		adapter{key: "d", name: "mlx5_1", files: 1})
)

const excludesC = `"exclude": {"pciAddresses": "0c:00.0"}, `

type startCase struct {
	name string
	// keys are the pool's at admission. edit replaces them afterwards, unless it is empty.
	keys, edit string
	host       rdma.Host
	// withPaths and withCDI are the causes of the refusal for each form of grant, or empty if the container starts.
	withPaths, withCDI Cause
}

// runStartCases admits a pod in the boot "first", and starts its container in the given boot.
func runStartCases(t *testing.T, bootID string, cases []startCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			admission := input(t, excludesC+c.keys, atAdmission)
			admission.BootID = "first"
			ids := []string{"0"}
			if admission.Config.Pools[0].PerDevice {
				ids = []string{"a-0", "b-0"}
			}
			granted := allocate(t, settle(admission).Pools[0], ids...)

			later := input(t, cmp.Or(c.edit, excludesC+c.keys), c.host)
			later.BootID = bootID
			check := func(form string, stored grant.Record, want Cause) {
				p := settle(later).Pools[0]
				expect(t, form, p.CheckStart(stored).Cause, want)
				stored.Adapters = nil
				expect(t, form+", and without a receipt", p.CheckStart(stored), Problem{})
			}
			check("with paths", storedWithPaths(granted), c.withPaths)
			later.UseCDI = true
			check("with CDI", storedWithCDI(granted), c.withCDI)
		})
	}
}

func TestAStartIsRefusedIfADeviceFileIsWrong(t *testing.T) {
	newAdapter := adapter{key: "d", name: "mlx5_3", files: 3}
	runStartCases(t, "first", []startCase{
		{name: "nothing has changed", keys: nccl, host: atAdmission},
		{name: "its own two have swapped", keys: nccl + `"env": {"MY_DEVICES": "-d {devices}"}`, host: aAndBSwapped},
		{name: "a driver reload gave other files", host: aAndCSwapped, withPaths: WrongFile},
		{name: "the same with a preset", keys: nccl, host: aAndCSwapped, withPaths: WrongFile, withCDI: StaleList},
		{name: "the check is off", keys: nccl, edit: excludesC + `"startCheck": false`, host: aAndCSwapped},
		{
			name: "a file has a new number", withPaths: WrongFile,
			host: hostOf(adapter{key: "a", name: "mlx5_0", files: 7}, adapterB, adapterC),
		},
		{name: "one of its adapters is gone", keys: nccl, host: hostOf(adapterB, adapterC), withPaths: WrongFile},
		{name: "both are gone", host: hostOf(adapterC), withPaths: WrongFile, withCDI: WrongFile},
		{
			name: "another has come in the place of one", withPaths: WrongFile,
			host: hostOf(adapter{key: "d", name: "mlx5_0", files: 0}, adapterB, adapterC),
		},
		{
			name: "another has replaced all", keys: nccl, host: hostOf(newAdapter), withPaths: WrongFile,
			withCDI: StaleList,
		},
		{name: "the pool has gained an adapter", keys: nccl, host: hostOf(adapterA, adapterB, adapterC, newAdapter)},
		{name: "a new member has the files of one", host: newMemberHasFilesOfB, withPaths: WrongFile},
		{
			name: "a new VF has taken an old name",
			host: hostOf(
				adapter{key: "a", name: "rail0", files: 0}, adapterB, adapterC,
				adapter{key: "d", name: "mlx5_0", files: 3}),
		},
		{name: "new addresses without a reboot", host: newAddresses, withPaths: WrongFile},
		{
			name: "an edit has emptied the pool", edit: `"exclude": {"vendors": "15b3"}`, host: atAdmission,
			withCDI: WrongFile,
		},
		{name: "perDevice: its own two have swapped", keys: perDevice + nccl, host: aAndBSwapped},
		{
			name: "perDevice: one is gone", keys: perDevice, host: hostOf(adapterB, adapterC),
			withPaths: WrongFile, withCDI: WrongFile,
		},
	})
}

func TestAStartIsRefusedIfAListLacksTheNewNameOfAnAdapter(t *testing.T) {
	runStartCases(t, "first", []startCase{
		{name: "no list", host: aRenamed},
		{name: "a preset", keys: nccl, host: aRenamed, withPaths: StaleList, withCDI: StaleList},
		{
			name: "a list in env", keys: `"env": {"MY_DEVICES": "-d {devices}"}`, host: aRenamed,
			withPaths: StaleList, withCDI: StaleList,
		},
		{
			name: "a preset that an edit has removed", keys: nccl, edit: excludesC, host: aRenamed,
			withPaths: StaleList, withCDI: StaleList,
		},
		{name: "fixed text in env", keys: `"env": {"MY_DEVICES": "mlx5_0,mlx5_1"}`, host: aRenamed},
		{name: "text that is no list", keys: `"env": {"FIRST": "mlx5_0"}`, edit: excludesC, host: aAndBSwapped},
	})
}

func TestAfterARebootMembersCanStandInForAGrantsAdapters(t *testing.T) {
	runStartCases(t, "next", []startCase{
		{name: "new addresses", keys: nccl, host: newAddresses},
		{
			name: "new addresses and new names", keys: nccl, withPaths: StaleList, withCDI: StaleList,
			host: hostOf(adapter{key: "d", name: "rail0", files: 0},
				adapter{key: "e", name: "rail1", files: 1}, adapterC),
		},
		{
			name: "one has a new address and a new name", keys: nccl, withPaths: StaleList, withCDI: StaleList,
			host: hostOf(adapterA, adapter{key: "e", name: "rail1", files: 1}, adapterC),
		},
		{
			name: "one did not come back", withPaths: WrongFile,
			host: hostOf(adapter{key: "b", name: "mlx5_0", files: 0}, adapter{key: "c", name: "mlx5_1", files: 1}),
		},
		{name: "an excluded adapter has the files of one", host: aAndCSwapped, withPaths: WrongFile},
		{name: "a new member has the files of one", host: newMemberHasFilesOfB},
		{
			name: "perDevice: a new member has the files of one", keys: perDevice, host: newMemberHasFilesOfB,
			withPaths: WrongFile,
		},
		{name: "perDevice: new addresses", keys: perDevice, host: newAddresses, withCDI: WrongFile},
	})
}

func TestARefusalNamesTheChangeAndTheFix(t *testing.T) {
	granted := storedWithPaths(allocate(t, settledPool(t, nccl, hostOf(adapterA)), "0"))
	for _, c := range []struct {
		now  adapter
		want string
	}{
		{
			now:  adapter{key: "a", name: "rail0", files: 0},
			want: "its adapter a is now called rail0, but the container's NCCL_IB_HCA does not have the new name",
		},
		{now: adapter{key: "a", name: "mlx5_0", files: 1}, want: "uverbs0 is gone"},
		{now: adapter{key: "b", name: "mlx5_0", files: 0}, want: "uverbs0 now belongs to another adapter (mlx5_0, b)"},
	} {
		got := settledPool(t, nccl, hostOf(c.now)).CheckStart(granted).Message()
		expect(t, "the refusal", got, "rdma/ib: "+c.want+": delete the pod, so that a new pod gets the current adapters")
	}
}

func TestAContainerIsToldToWaitWhileItsPoolWaitsForARoute(t *testing.T) {
	in := input(t, withholds, routed(activeHost(2, roce), "eth0"))
	in.UseCDI = true
	granted := storedWithCDI(allocate(t, settle(in).Pools[0], "0"))
	in.BootID, in.BootTime = "next", atSecond(0)
	checkOn := func(host rdma.Host) Problem {
		in.Host = host
		return build(nil, in, atSecond(1)).Pools[0].CheckStart(granted)
	}

	withoutRoute := checkOn(activeHost(2, roce))
	expect(t, "the cause without a route", withoutRoute.Cause, WrongFile)
	expectText(t, "the fix without a route", withoutRoute.Fix, "wait until the node has its default route")
	expectText(t, "the fix without an adapter", checkOn(hostWith()).Fix, "delete the pod")
	expect(t, "the problem with a route", checkOn(routed(activeHost(2, roce), "eth0")), Problem{})
}

func TestCDINamesGoByTheAdaptersNamesOnceTheirSpecIsNoLongerUpdated(t *testing.T) {
	granted := storedWithCDI(allocate(t, settledPool(t, perDevice, atAdmission), "a-0"))
	expect(t, "with no change", settledPool(t, perDevice, atAdmission).CheckStart(granted), Problem{})
	expect(t, "after a driver reload", settledPool(t, perDevice, aAndBSwapped).CheckStart(granted).Cause, WrongFile)

	in := input(t, perDevice, aAndBSwapped)
	in.APIs = draBinary
	expect(t, "in the DRA binary, which updates the spec", settle(in).Pools[0].CheckStart(granted), Problem{})
}

func TestASoftwareDeviceIsKnownByItsNameAfterItsInterfaceIsRenamed(t *testing.T) {
	poolWithKey := func(key string) *Pool {
		host := activeHost(1, named("rxe0"), ofKind(rdma.Software), withKey(key))
		return settledPool(t, `"selectors": {"kinds": "software"}`, host)
	}
	granted := storedWithPaths(allocate(t, poolWithKey("rxe-eth0"), "0"))
	expect(t, "the problem", poolWithKey("rxe-ens1").CheckStart(granted), Problem{})
}

func TestAfterARebootTheHookNeedsItsAdapter(t *testing.T) {
	const interfaceOn = grant.HookKind + "=rdma_ib:network:192.168.0.0-24:10.0.0.0-16:1:"
	for _, c := range []struct {
		name, hook, bootID string
		want               Cause
	}{
		{name: "the adapter is there", hook: interfaceOn + "a", bootID: "next"},
		{name: "it is gone, in the same boot", hook: interfaceOn + "b", bootID: "first"},
		{name: "it is gone, after a reboot", hook: interfaceOn + "b", bootID: "next", want: BrokenHook},
	} {
		in := input(t, "", hostOf(adapterA))
		in.UseCDI, in.BootID = true, c.bootID
		granted := grant.Record{
			Boot:        "first",
			Adapters:    []grant.Adapter{{Key: "a", Name: "mlx5_0"}, {Key: "b", Name: "mlx5_1"}},
			DeviceNames: []string{grant.DeviceKind + "=rdma_ib"},
			HookNames:   []string{c.hook},
		}
		expect(t, c.name, settle(in).Pools[0].CheckStart(granted).Cause, c.want)
	}
}

func TestAfterARebootTheHookMustHaveBeenDefined(t *testing.T) {
	admitted := settle(input(t, memlock, activeHost(1)))
	withHook := storedWithPaths(allocate(t, admitted.Pools[0], "0"))
	withoutHook := withHook
	withoutHook.HookNames = nil
	const noHookDir = "since the reboot the plugin has no --hook-dir: delete the pod"

	// The instances run one after another, after the reboot. The pool no longer has memlock.
	memory := admitted.Memory.AfterReboot()
	for _, instance := range []struct {
		name        string
		noHookDir   bool
		undefined   []string
		wantRefusal string
	}{
		{name: "one without --hook-dir", noHookDir: true, wantRefusal: noHookDir},
		{
			name: "one that fails to define the pod's name", undefined: withHook.HookNames,
			wantRefusal: "its hook is not in place: see the plugin's log for the cause, or delete the pod",
		},
		{name: "one that fails to define another name", undefined: []string{grant.HookKind + "=rdma_ib:memlock:1"}},
		{name: "one without --hook-dir, after those failures", noHookDir: true, wantRefusal: noHookDir},
		{name: "one that defines all names"},
		{name: "one without --hook-dir, once they are defined", noHookDir: true},
	} {
		in := input(t, "", activeHost(1))
		in.BootID, in.NoHookDir, in.UndefinedHooks = "next", instance.noHookDir, instance.undefined
		s := settleWith(memory, in)
		memory = s.Memory

		refusal := s.Pools[0].CheckStart(withHook)
		expectText(t, instance.name, refusal.Message(), instance.wantRefusal)
		expect(t, instance.name+": the cause is the hook", refusal.Cause == BrokenHook, instance.wantRefusal != "")
		expect(t, instance.name+": a pod without the hook", s.Pools[0].CheckStart(withoutHook), Problem{})
	}
}

func TestAHookThatCannotBeWrittenRefusesNothingInTheSameBoot(t *testing.T) {
	in := input(t, memlock, activeHost(1))
	granted := storedWithPaths(allocate(t, settle(in).Pools[0], "0"))
	in.UndefinedHooks = granted.HookNames
	expect(t, "the problem", settle(in).Pools[0].CheckStart(granted), Problem{})
}

func TestNothingIsRefusedBeforeTheFirstScan(t *testing.T) {
	granted := storedWithPaths(allocate(t, settledPool(t, "", activeHost(1)), "0"))
	in := input(t, "", hostWith())
	expect(t, "the cause on an empty host", settle(in).Pools[0].CheckStart(granted).Cause, WrongFile)
	in.ScanError = errors.New("no sysfs")
	expect(t, "the problem before the first scan", settle(in).Pools[0].CheckStart(granted), Problem{})
}

func FuzzWhatKubeletSendsBack(f *testing.F) {
	f.Add("k0-1", `{"adapters": {"k0": "mlx5_0"}, "requested": 2}`)
	f.Add("k0-01", "[")
	p := settledPool(f, perDevice, activeHost(2))
	f.Fuzz(func(t *testing.T, id, receipt string) {
		isListed := slices.Contains([]string{"k0-0", "k0-1", "k1-0", "k1-1"}, id)
		if _, err := p.Allocate([]string{id}); (err == nil) != isListed {
			t.Errorf("the slot %q gives %v", id, err)
		}
		answer := grant.Answer{
			Annotations: map[string]string{"k8s-rdma-shared-dp/grant-be15338e1a": receipt},
			CDINames:    []string{id},
			Env:         map[string]string{"LIST": id},
		}
		refusal := p.CheckStart(answer.Record("rdma/ib"))
		if refusal.Exists() && !json.Valid([]byte(receipt)) {
			t.Error("a text that is no receipt gives", refusal)
		}
	})
}

func TestAContainerWhoseAdapterIsGoneIsNotToldToWaitForARoute(t *testing.T) {
	in := input(t, perDevice+withholds, routed(activeHost(2, roce), "eth0"))
	in.UseCDI = true
	granted := storedWithCDI(allocate(t, settle(in).Pools[0], "k1-0"))
	in.BootID, in.BootTime, in.Host = "next", atSecond(0), activeHost(1, roce)
	expectText(t, "the fix", build(nil, in, atSecond(1)).Pools[0].CheckStart(granted).Fix, "delete the pod")
}
