package check

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Target returns the container that "kubectl debug --target" has put this one beside, if this one has no RDMA
// of its own. They share their processes and their network, and /proc leads to the target's files.
func (pod Pod) Target() (Pod, error) {
	if pod.Root != "/" || pod.hasRDMA() || inFirstNamespace("pid", firstPIDNamespace) {
		return pod, nil
	}
	var hidden error
	for _, pid := range otherContainers() {
		target, err := pod.process(pid)
		if err == nil && target.hasRDMA() {
			return target, nil
		} else if errors.Is(err, fs.ErrPermission) {
			hidden = err
		}
	}
	if hidden != nil {
		return Pod{}, fmt.Errorf("this container has no RDMA device, and may not look into the one beside it: %w: "+
			"run kubectl debug with --profile=general, or as that container's user and group", hidden)
	}
	return pod, nil
}

func (pod Pod) hasRDMA() bool {
	_, err := os.Stat(filepath.Join(pod.Root, "/dev/infiniband"))
	return err == nil || len(grantsIn(pod.Env)) > 0
}

// otherContainers returns the processes that have other mounts than ours, the oldest first. Anyone may read those.
func otherContainers() (pids []int) {
	firstMount := func(process string) string {
		mounts, _ := os.ReadFile("/proc/" + process + "/mountinfo") // a process can end at any time
		id, _, _ := strings.Cut(string(mounts), " ")
		return id
	}
	ours := firstMount("self")
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && !slices.Contains([]string{"", ours}, firstMount(entry.Name())) {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

var lockedMemoryLimit = regexp.MustCompile(`(?m)^Max locked memory +(\d+)`)

func (pod Pod) process(pid int) (Pod, error) {
	proc := "/proc/" + strconv.Itoa(pid)
	environment, err := os.ReadFile(proc + "/environ")
	if err != nil {
		return Pod{}, err
	}
	limits, err := os.ReadFile(proc + "/limits") // prlimit would ask for more rights
	limit := uint64(unix.RLIM_INFINITY)
	if match := lockedMemoryLimit.FindSubmatch(limits); match != nil {
		limit, err = strconv.ParseUint(string(match[1]), 10, 64)
	}
	pod.Root, pod.Env, pod.Other = proc+"/root", variablesOf(strings.Split(string(environment), "\x00")), true
	pod.Dir, _ = os.Readlink(proc + "/cwd")
	pod.Open = func(path string) error { // our own device cgroup would refuse an open
		_, err := os.Stat(path)
		return err
	}
	pod.Remarks = []Finding{{Note, fmt.Sprintf("this is about the container of process %d. From here, a device file that exists "+
		"counts as one that opens, and the image's ibv_devices cannot be run", pid)}}
	err = errors.Join(err, pod.setLimit(pid, limit))
	return pod, err
}
