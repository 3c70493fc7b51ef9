package check

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestHereDescribesThisProcess(t *testing.T) {
	t.Setenv("A_SETTING", "a=b")
	pod, err := Here("/root")
	if err != nil {
		t.Fatal(err)
	}
	if pod.Root != "/root" || pod.Env["A_SETTING"] != "a=b" {
		t.Errorf("got the root %q and the setting %q", pod.Root, pod.Env["A_SETTING"])
	}
	if lo := pod.Interfaces["lo"]; lo.MTU == 0 || lo.IPoIB {
		t.Errorf("lo is %+v", lo)
	}
	if limit, err := lockedMemoryOf("/proc/self"); err != nil || pod.LockedMemory != limit {
		t.Errorf("the limit is %d, and /proc says %d, %v", pod.LockedMemory, limit, err)
	}
}

// isExemptByProc reports whether /proc shows IPC_LOCK for this process, and the first user namespace.
func isExemptByProc(t *testing.T) bool {
	t.Helper()
	status, statusErr := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "CapEff:")
	var capabilities uint64
	_, scanErr := fmt.Sscanf(rest, "%x", &capabilities)
	namespace, linkErr := os.Readlink("/proc/self/ns/user")
	if err := errors.Join(statusErr, scanErr, linkErr); err != nil {
		rig.Missing(t, "the capabilities in /proc", err)
	}
	return capabilities&(1<<unix.CAP_IPC_LOCK) != 0 && namespace == "user:[4026531837]"
}

func TestAProcessMayLockAnyMemoryWithNoLimitOrWithIPCLock(t *testing.T) {
	for limit, want := range map[uint64]bool{unix.RLIM_INFINITY: true, 64 * kib: isExemptByProc(t)} {
		if got, err := mayLockMemory(callingProcess, limit); got != want || err != nil {
			t.Errorf("with the limit %d: got %t, %v", limit, got, err)
		}
	}
}

func TestAnInterruptedDumpIsGoodEnough(t *testing.T) {
	if dumpHasFailed(netlink.ErrDumpInterrupted) {
		t.Error("an interrupted dump counts as failed")
	}
	if !dumpHasFailed(unix.EPERM) {
		t.Error("a dump that was not allowed counts as good")
	}
}

func TestTheRuleOfTheHookShowsThatTCPIsClosed(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		rig.AddAddress(t, rig.AddLink(t, rig.Veth("rdmapod4")), "fd02::9/64")
		rig.AddAddress(t, rig.AddLink(t, rig.Veth("rdmapod5")), "fd02:1::9/64")
		for address, priority := range map[string]int{"fd02::9/128": 31000, "fd02:1::9/128": 31100} {
			rule := netlink.NewRule()
			rule.Src, _ = netlink.ParseIPNet(address)
			rule.Priority, rule.Table = priority, 100
			rig.Must(t, netlink.RuleAdd(rule))
		}
		all, err := listInterfaces()
		if err != nil || !all["rdmapod4"].ClosedTCP || all["rdmapod4"].HidesAddress || all["rdmapod5"].ClosedTCP {
			t.Errorf("got %+v, %v", all, err)
		}
	})
}
