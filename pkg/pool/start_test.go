package pool

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// An adapter is a device at one time. Its name and the number of its files can change, and its key cannot.
type adapter struct {
	key, name string
	files     int
}

func hostOf(adapters ...adapter) (h rdma.Host) {
	for _, a := range adapters {
		d := device(a.files, rdma.Active)
		d.Name, d.Key, d.PCI.Address = a.name, a.key, "0000:0"+a.key+":00.0"
		h.Devices = append(h.Devices, d)
	}
	slices.SortFunc(h.Devices, func(a, b rdma.Device) int { return rdma.CompareNames(a.Name, b.Name) })
	return h
}

// replayOf returns a grant as it comes back from kubelet's checkpoint.
func replayOf(r grant.Record, useCDI bool) grant.Record { return r.Answer(useCDI).Record(r.Resource) }

func TestAStartIsRefusedOnlyIfTheContainerWouldGoWrong(t *testing.T) {
	// At admission the pool has a and b, and excludes c.
	a, b, c := adapter{"a", "mlx5_0", 0}, adapter{"b", "mlx5_1", 1}, adapter{"c", "mlx5_2", 2}
	const (
		notC    = `"exclude": {"pciAddresses": "0c:00.0"}, `
		preset  = `"envPresets": "nccl", `
		env     = `"env": {"MY_DEVICES": "-d {devices}"}, `
		literal = `"env": {"MY_DEVICES": "mlx5_0,mlx5_1"}, `
		oneName = `"env": {"FIRST": "mlx5_0"}, `
	)
	var (
		swapped   = []adapter{{"a", "mlx5_1", 1}, {"b", "mlx5_0", 0}, c}
		reloaded  = []adapter{{"a", "mlx5_2", 2}, b, {"c", "mlx5_0", 0}}
		renamed   = []adapter{{"a", "mlx5_00", 0}, b, c}
		newVF     = []adapter{{"a", "rail0", 0}, b, c, {"d", "mlx5_0", 3}}
		readdress = []adapter{{"d", "mlx5_0", 0}, {"e", "mlx5_1", 1}, c}
	)
	for name, test := range map[string]struct {
		// keys are the pool's at admission, and edit its keys later, if they differ.
		keys, edit string
		now        []adapter
		rebooted   bool
		// withFiles and withCDI are the causes of the refusals, or empty if the container starts.
		withFiles, withCDI Cause
	}{
		"nothing has changed":                {keys: preset, now: []adapter{a, b, c}},
		"its own two have swapped":           {keys: preset + env, now: swapped},
		"a driver reload gave other files":   {now: reloaded, withFiles: WrongFile},
		"and the preset's list is stale":     {keys: preset, now: reloaded, withFiles: WrongFile, withCDI: StaleList},
		"a file has a new number":            {now: []adapter{{"a", "mlx5_0", 7}, b, c}, withFiles: WrongFile},
		"one of its adapters is gone":        {keys: preset, now: []adapter{b, c}, withFiles: WrongFile},
		"both are gone":                      {now: []adapter{c}, withFiles: WrongFile, withCDI: WrongFile},
		"another has come in its place":      {now: []adapter{{"d", "mlx5_0", 0}, b, c}, withFiles: WrongFile},
		"all were replaced by others":        {keys: preset, now: []adapter{{"d", "mlx5_3", 3}}, withFiles: WrongFile, withCDI: StaleList},
		"the pool has gained an adapter":     {keys: preset, now: []adapter{a, b, c, {"d", "mlx5_3", 3}}},
		"a new VF has taken an old name":     {now: newVF},
		"a rename, with no list":             {now: renamed},
		"a rename, with a preset":            {keys: preset, now: renamed, withFiles: StaleList, withCDI: StaleList},
		"a rename, with a list in env":       {keys: env, now: renamed, withFiles: StaleList, withCDI: StaleList},
		"a rename, with a preset now gone":   {keys: preset, edit: notC, now: renamed, withFiles: StaleList, withCDI: StaleList},
		"a rename, with fixed text in env":   {keys: literal, now: renamed},
		"a swap, with text that is no list":  {keys: oneName, edit: notC, now: swapped},
		"the check is off":                   {keys: preset, edit: notC + `"startCheck": false`, now: reloaded},
		"an edit has left the pool empty":    {edit: `"exclude": {"vendors": "15b3"}`, now: []adapter{a, b, c}, withCDI: WrongFile},
		"a reboot gave new addresses":        {keys: preset, now: readdress, rebooted: true},
		"and new names":                      {keys: preset, now: []adapter{{"d", "rail0", 0}, {"e", "rail1", 1}, c}, rebooted: true, withFiles: StaleList, withCDI: StaleList},
		"new addresses without a reboot":     {now: readdress, withFiles: WrongFile},
		"one did not come back":              {now: []adapter{{"b", "mlx5_0", 0}, {"c", "mlx5_1", 1}}, rebooted: true, withFiles: WrongFile},
		"a reboot gave it an excluded one":   {now: reloaded, rebooted: true, withFiles: WrongFile},
		"a reboot gave it a new member":      {now: []adapter{a, {"b", "mlx5_3", 3}, {"d", "mlx5_1", 1}}, rebooted: true},
		"perDevice: its own two swapped":     {keys: perDevice + preset, now: swapped},
		"perDevice: one is gone":             {keys: perDevice, now: []adapter{b, c}, withFiles: WrongFile, withCDI: WrongFile},
		"perDevice: a reboot, and its own":   {keys: perDevice, now: []adapter{a, {"b", "mlx5_3", 3}, {"d", "mlx5_1", 1}}, rebooted: true, withFiles: WrongFile},
		"perDevice: a reboot, new addresses": {keys: perDevice, now: readdress, rebooted: true, withCDI: WrongFile},
	} {
		t.Run(name, func(t *testing.T) {
			slots := []string{"0"}
			if strings.Contains(test.keys, "perDevice") {
				slots = []string{"a-0", "b-0"}
			}
			granted, err := settle(Input{Config: parse(t, ib(notC+test.keys)), Host: hostOf(a, b, c)}).Pools[0].Allocate(slots)
			rig.Must(t, err)
			later := Input{Config: parse(t, ib(cmp.Or(test.edit, notC+test.keys))), Host: hostOf(test.now...)}
			if test.rebooted {
				later.BootID = "next"
			}
			for useCDI, want := range map[bool]Cause{false: test.withFiles, true: test.withCDI} {
				later.UseCDI = useCDI
				p, replay := settle(later).Pools[0], replayOf(granted, useCDI)
				if got := p.CheckStart(replay); got.Cause != want {
					t.Errorf("with CDI %t: got %+v, want %q", useCDI, got, want)
				}
				replay.Adapters = nil
				if got := p.CheckStart(replay); got.Cause != "" {
					t.Errorf("with CDI %t: a grant without a receipt gives %+v", useCDI, got)
				}
			}
		})
	}
}

func TestARefusalNamesTheChangeAndTheFix(t *testing.T) {
	in := Input{Config: parse(t, ib(`"envPresets": "nccl"`)), Host: hostOf(adapter{"a", "mlx5_0", 0})}
	granted, err := settle(in).Pools[0].Allocate([]string{"0"})
	rig.Must(t, err)
	for now, want := range map[adapter]string{
		{"a", "rail0", 0}:  "its adapter a is now called rail0, which NCCL_IB_HCA does not name",
		{"a", "mlx5_0", 1}: "uverbs0 is gone",
		{"b", "mlx5_0", 0}: "uverbs0 now belongs to another adapter (mlx5_0, b)",
	} {
		in.Host = hostOf(now)
		want = "rdma/ib: " + want + ": delete the pod, so that it gets a new grant"
		if got := settle(in).Pools[0].CheckStart(replayOf(granted, false)).Message(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCDINamesWhoseSpecIsNoLongerUpdatedGoByTheAdaptersNames(t *testing.T) {
	in := Input{Config: parse(t, ib(perDevice)), Host: hostOf(adapter{"a", "mlx5_0", 0}, adapter{"b", "mlx5_1", 1})}
	granted, err := settle(in).Pools[0].Allocate([]string{"a-0"})
	rig.Must(t, err)
	if got := settle(in).Pools[0].CheckStart(replayOf(granted, true)); got.Cause != "" {
		t.Error("with no change, got", got)
	}
	in.Host = hostOf(adapter{"a", "mlx5_1", 1}, adapter{"b", "mlx5_0", 0})
	if got := settle(in).Pools[0].CheckStart(replayOf(granted, true)); got.Cause != WrongFile {
		t.Error("after a driver reload, got", got)
	}
}

func TestASoftwareDeviceIsKnownByItsNameAfterItsInterfaceIsRenamed(t *testing.T) {
	softRoCE := func(key string) rdma.Host {
		h := hostOf(adapter{key, "rxe0", 0})
		h.Devices[0].Kind = rdma.Software
		return h
	}
	in := Input{Config: parse(t, ib(`"selectors": {"kinds": "software"}`)), Host: softRoCE("a")}
	granted, err := settle(in).Pools[0].Allocate([]string{"0"})
	rig.Must(t, err)
	in.Host = softRoCE("b")
	if got := settle(in).Pools[0].CheckStart(replayOf(granted, false)); got.Cause != "" {
		t.Error("got", got)
	}
}

func TestAfterARebootTheHookNeedsItsAdapter(t *testing.T) {
	const hookOf = grant.HookKind + "=rdma_ib:network:192.168.0.0-24:10.0.0.0-16:1:"
	for _, c := range []struct {
		key, boot string
		want      Cause
	}{
		{key: "a", boot: "next"},
		{key: "b", boot: "first"},
		{key: "b", boot: "next", want: BrokenHook},
	} {
		p := settle(Input{Config: parse(t, ib("")), Host: hostOf(adapter{"a", "mlx5_0", 0}), UseCDI: true, BootID: c.boot}).Pools[0]
		replay := grant.Record{
			Boot: "first", Adapters: []grant.Adapter{{Key: "a", Name: "mlx5_0"}, {Key: "b", Name: "mlx5_1"}},
			DeviceNames: []string{grant.DeviceKind + "=rdma_ib"}, HookNames: []string{hookOf + c.key},
		}
		if got := p.CheckStart(replay); got.Cause != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAfterARebootTheHookMustHaveBeenDefined(t *testing.T) {
	in := Input{Config: parse(t, ib(`"memlock": "1Gi"`)), Host: host("A")}
	admitted := settle(in)
	granted, err := admitted.Pools[0].Allocate([]string{"0"})
	rig.Must(t, err)
	in.Config, in.BootID, in.Memory = parse(t, ib("")), "next", admitted.Memory.AfterReboot()
	withoutHook := replayOf(granted, false)
	withoutHook.HookNames = nil
	for i, instance := range []struct {
		hasHookDir bool
		want       Cause
	}{{want: BrokenHook}, {hasHookDir: true}, {hasHookDir: false}} {
		in.NoHookDir = !instance.hasHookDir
		s := settle(in)
		in.Memory = s.Memory
		if got := s.Pools[0].CheckStart(replayOf(granted, false)); got.Cause != instance.want {
			t.Errorf("instance %d gives %+v", i, got)
		}
		if got := s.Pools[0].CheckStart(withoutHook); got.Cause != "" {
			t.Errorf("instance %d gives a pod without the hook %+v", i, got)
		}
	}
}

func TestNothingIsRefusedBeforeTheFirstScan(t *testing.T) {
	p := settle(Input{Config: parse(t, ib("")), ScanError: errors.New("no sysfs")}).Pools[0]
	if got := p.CheckStart(grant.Record{Adapters: []grant.Adapter{{Key: "a", Name: "mlx5_0"}}, Files: []string{"uverbs0"}}); got.Cause != "" {
		t.Error("got", got)
	}
}

func FuzzWhatKubeletSendsBack(f *testing.F) {
	f.Add("k0-1", `{"adapters": {"k0": "mlx5_0"}, "requested": 2}`)
	f.Add("k0-01", "[")
	p := settle(Input{Config: parse(f, ib(perDevice)), Host: host("AA")}).Pools[0]
	f.Fuzz(func(t *testing.T, id, receipt string) {
		if _, err := p.Allocate([]string{id}); (err == nil) != slices.Contains([]string{"k0-0", "k0-1", "k1-0", "k1-1"}, id) {
			t.Errorf("the slot %q gives %v", id, err)
		}
		answer := grant.Answer{
			Annotations: map[string]string{"k8s-rdma-shared-dp/grant-be15338e1a": receipt},
			CDINames:    []string{id},
			Env:         map[string]string{"LIST": id},
		}
		refusal := p.CheckStart(answer.Record("rdma/ib"))
		if refusal.Cause != "" && !json.Valid([]byte(receipt)) {
			t.Error("what is no receipt gives", refusal)
		}
	})
}
