package cdi

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

var withLargerHook = strings.Replace(withHook, "1Ki", "2Ki", 1)

func TestAHooksNameCallsTheProgramWithItsTask(t *testing.T) {
	f := newFixture(t)
	f.sync(withHook)
	device := f.resolve(hookName)
	hook := device.ContainerEdits.Hooks[0]
	wantArgs := []string{"/hook/program", "hook", `{"name":"` + hookName + `","memlock":1024}`}
	if hook.HookName != "createRuntime" || hook.Path != "/hook/program" || !slices.Equal(hook.Args, wantArgs) {
		t.Errorf("got %+v", hook)
	}
	if got := device.GetSpec().ContainerEdits.Env; !slices.Equal(got, []string{"RDMA_CDI_HOOK=1"}) {
		t.Errorf("the container gets %v", got)
	}
}

func TestTheProgramsNameMountsTheOtherCopyReadOnly(t *testing.T) {
	f := newFixture(t)
	f.sync(withHook)
	device := f.resolve(programName)
	want := specs.ContainerEdits{Mounts: []*specs.Mount{{
		HostPath: "/hook/mounted", ContainerPath: "/run/rdma/k8s-rdma-shared-dp", Options: []string{"bind", "ro", "nosuid", "nodev"},
	}}}
	if spec := device.GetSpec(); !reflect.DeepEqual(device.ContainerEdits, want) || spec.Version != "0.3.0" || len(spec.ContainerEdits.Env) != 1 {
		t.Errorf("got %+v in %+v", device.ContainerEdits, spec.Spec)
	}
}

func TestAnInterfacesTaskFollowsThePoolsTCPOnRails(t *testing.T) {
	const name = grant.HookKind + "=rdma_ib:network:192.168.20.0-24:10.20.0.0-16:1:key"
	f := newFixture(t)
	f.next.Held = map[string]bool{name: true}
	for _, isOpen := range []bool{true, false} {
		keys := fmt.Sprintf(`"tcpOnRails": %t, "networks": {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}, "memlock"`, isOpen)
		f.sync(strings.Replace(withHook, `"memlock"`, keys, 1))
		if task := f.resolve(name).ContainerEdits.Hooks[0].Args[2]; strings.Contains(task, `"openTCP":true`) != isOpen {
			t.Errorf("with tcpOnRails %t, the task is %s", isOpen, task)
		}
	}
}

func TestTheProgramStaysForThePodsOfAPoolThatHasLeft(t *testing.T) {
	f := newFixture(t)
	f.next.Held = map[string]bool{programName: true}
	f.sync(withHook)
	f.syncAfter(unusedTime, each)
	f.expectDefined(programName, true)
	f.next.Held = nil
	f.syncAfter(unusedTime, each)
	f.expectDefined(programName, false)
}

func TestAnOlderNameStaysForAsLongAsAPodMayHoldIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Contents)
		stays  bool
	}{
		"no pod holds it":         {change: func(*Contents) {}},
		"a pod holds it":          {change: func(c *Contents) { c.Held = map[string]bool{hookName: true} }, stays: true},
		"the holders are unknown": {change: func(c *Contents) { c.HeldIsComplete = false }, stays: true},
		"another instance runs":   {change: func(c *Contents) { c.Alone = false }, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if recheck := f.sync(withHook).Recheck; !recheck.IsZero() {
				t.Error("with nothing to remove, it looks again at", recheck)
			}
			c.change(&f.next)
			if recheck := f.syncAfter(unusedTime-1, withLargerHook).Recheck; recheck.IsZero() {
				t.Error("it never looks again")
			}
			f.expectDefined(hookName, true)
			f.syncAfter(1, withLargerHook)
			f.expectDefined(hookName, c.stays)
			f.expectDefined(grant.HookKind+"=rdma_ib:memlock:2048", true)
		})
	}
}

func TestAnOlderNameComesBackWithItsSpecAlthoughItsHolderIsUnknown(t *testing.T) {
	f := newFixture(t)
	f.next.HeldIsComplete = false
	f.sync(withHook)
	f.sync(withLargerHook)
	f.Delete("/var/run/cdi/" + hookFile("rdma/ib"))
	f.sync(withLargerHook)
	f.expectDefined(hookName, true)
}

func TestTheHooksSpecGoesWithItsLastName(t *testing.T) {
	f := newFixture(t)
	f.sync(withHook)
	f.syncAfter(unusedTime, whole)
	if f.has(hookFile("rdma/ib")) || f.has(programFile("rdma/ib")) {
		t.Error("the spec is left")
	}
}

func TestAHeldNameIsDefinedAgainAfterARebootByItsOwnPool(t *testing.T) {
	f := newFixture(t)
	const otherPools = grant.HookKind + "=rdma_other:memlock:1"
	f.next.Held = map[string]bool{hookName: true, otherPools: true, wholeName: true}
	f.sync(whole + each)
	f.expectDefined(hookName, true)
	f.expectDefined(otherPools, false)
}

func TestWithoutAProgramTheResultTellsWhoSuffers(t *testing.T) {
	noexec := errors.New("noexec")
	for name, c := range map[string]struct {
		entries    string
		programErr error
		isHeld     bool
		want       Result
	}{
		"new pods need it":                 {entries: withHook, programErr: noexec, want: Result{Unwritten: map[string]string{"rdma/ib": "noexec"}}},
		"an older pod needs it":            {entries: whole, programErr: noexec, isHeld: true, want: Result{Err: noexec, UndefinedHooks: []string{hookName}}},
		"an older pod waits for the first": {entries: whole, programErr: errNotCopiedYet, isHeld: true, want: Result{NeedsProgram: true, UndefinedHooks: []string{hookName}}},
		"nobody needs it":                  {entries: whole, programErr: errNotCopiedYet},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.next.Program = Program{Err: c.programErr}
			if c.isHeld {
				f.next.Held = map[string]bool{hookName: true}
			}
			trial, got := f.folder.Try(f.contents(c.entries)), f.folder.Sync(f.contents(c.entries))
			for _, r := range []Result{trial, got} {
				if r.Unwritten["rdma/ib"] != c.want.Unwritten["rdma/ib"] || !slices.Equal(r.UndefinedHooks, c.want.UndefinedHooks) {
					t.Errorf("got %+v", r)
				}
			}
			if !errors.Is(got.Err, c.want.Err) || got.NeedsProgram != c.want.NeedsProgram {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAFailedWriteLeavesTheHeldNamesDefined(t *testing.T) {
	f := newFixture(t)
	f.sync(withHook)
	f.next.Held = map[string]bool{hookName: true}
	f.leaveNoRoom()
	if result := f.folder.Sync(f.contents(withLargerHook)); result.Unwritten["rdma/ib"] == "" || len(result.UndefinedHooks) > 0 {
		t.Errorf("got %+v", result)
	}
}
