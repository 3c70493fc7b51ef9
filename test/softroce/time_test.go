//go:build e2e && measure

package softroce

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

// TestTimeOfEightRails is "make bench-hook". It reports, and judges no time.
func TestTimeOfEightRails(t *testing.T) {
	h := newHookHost(t)
	b := newBundle(t, h.addEightRails(t), "", "true")
	hooks, dir := b.Hooks.CreateRuntime, t.TempDir()
	config, err := json.Marshal(b.Spec)
	must(t, err)
	must(t, os.WriteFile(dir+"/config.json", config, 0o644))
	t.Chdir(dir) // as a runtime does
	onHost, inPod := batchesForEightRails()

	must(t, h.plugin.Signal(syscall.SIGSTOP)) // its scans would take the emulated CPUs from both
	defer func() { must(t, h.plugin.Signal(syscall.SIGCONT)) }()

	timed := func(input string, command ...string) time.Duration {
		began := time.Now()
		_, err := cluster.Run(input, command[0], command[1:]...)
		must(t, err)
		return time.Since(began)
	}
	const rounds = 21
	var firstCall, allCalls, byIP []time.Duration
	for range rounds {
		inNewPod(t, func(pid string) {
			state := fmt.Sprintf(`{"pid": %s, "bundle": %q}`, pid, dir)
			took := timed(state, hooks[0].Args...)
			firstCall = append(firstCall, took)
			for _, hook := range hooks[1:] {
				took += timed(state, hook.Args...)
			}
			allCalls = append(allCalls, took)
		})
		inNewPod(t, func(pid string) {
			took := timed(strings.ReplaceAll(onHost, "PID", pid), "ip", "-batch", "-")
			byIP = append(byIP, took+timed(inPod, "nsenter", "--target", pid, "--net", "sh", "-e"))
		})
	}
	report := func(what string, times []time.Duration) {
		slices.Sort(times)
		t.Logf("%s: %d ms (from %d to %d)", what, times[rounds/2].Milliseconds(), times[0].Milliseconds(), times[rounds-1].Milliseconds())
	}
	report("the hook's first call, which makes all rails", firstCall)
	report("all 8 calls of the hook", allCalls)
	report("the same links by ip -batch", byIP)
}

// inNewPod gives a function a process with namespaces of its own, and waits until those have gone.
func inNewPod(t *testing.T, use func(pid string)) {
	t.Helper()
	pid := shell(t, "unshare --net --mount sleep 600 >/dev/null 2>&1 & until grep -q sleep /proc/$!/comm; do sleep 0.1; done; echo $!")
	time.Sleep(time.Second)
	use(pid)
	if rules := shell(t, "nsenter --target "+pid+" --net ip rule | grep -c ^31; kill "+pid); rules != "38" {
		t.Errorf("the pod has %s rules, so the hook and the batch differ", rules)
	}
	awaitNoPodGID(t)
}

// batchesForEightRails returns the input for "ip -batch" on the host, and a script for the pod's namespace, that do what the hook does.
func batchesForEightRails() (onHost, inPod string) {
	batch := "rule add priority 31500 from 0.0.0.0/32 nop\n"
	batch += "rule add priority 31350 from 0.0.0.0/32 to 10.9.8.0/24 table main suppress_prefixlength 23\n"
	for _, protocol := range []int{6, 17, 1, 132} {
		batch += fmt.Sprintf("rule add priority 31300 from 0.0.0.0/32 ipproto %d goto 31500\n", protocol)
	}
	for n := 1; n <= 8; n++ {
		onHost += fmt.Sprintf("link add name net%[1]d link rail%[1]d netns PID type ipvlan mode l2\n", n)
		inPod += fmt.Sprintf("cd /proc/sys/net/ipv4/conf/net%[1]d; echo 1 >../../../ipv6/conf/net%[1]d/disable_ipv6\n", n)
		inPod += "echo 1 >arp_ignore; echo 2 >arp_announce; echo 2 >rp_filter; echo 1 >accept_local\n"
		batch += fmt.Sprintf(`link set net%[1]d up
			address add 10.28.%[1]d.9/16 dev net%[1]d noprefixroute
			rule add priority 31000 from 10.28.%[1]d.9 ipproto 6 prohibit
			rule add priority 31100 from 10.28.%[1]d.9 table 10%[1]d
			rule add priority 31200 from 0.0.0.0/32 to 10.28.0.0/16 ipproto 1 table 10%[1]d
			rule add priority 31400 from 0.0.0.0/32 table 10%[1]d suppress_prefixlength 0
			route add 10.9.8.0/24 dev net%[1]d src 10.28.%[1]d.9 table 10%[1]d
			route add 10.28.0.0/16 dev net%[1]d src 10.28.%[1]d.9 table 10%[1]d
`, n)
	}
	return onHost, inPod + "ip -batch - <<END\n" + batch + "END\n"
}
