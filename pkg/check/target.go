package check

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Target returns the container to check. That is the pod itself, unless it is a container without RDMA
// that "kubectl debug --target" has put beside one with RDMA. The two then share their processes
// and their network, and /proc leads to the files of the target.
func (pod Pod) Target() (Pod, error) { return pod.targetIn("/proc") }

func (pod Pod) targetIn(proc string) (Pod, error) {
	if pod.Root != "/" || pod.hasRDMA() {
		return pod, nil
	}
	if isFirstNamespace(proc+"/self/ns/pid", firstPIDNamespace) {
		return pod, nil // it sees the processes of every pod on the node
	}
	var denied error
	for _, pid := range processesOfOtherContainers(proc) {
		target, err := pod.containerOf(proc, pid)
		if err == nil && target.hasRDMA() {
			return target, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			denied = err
		}
	}
	if denied != nil {
		return Pod{}, fmt.Errorf("this container has no RDMA device, and may not look into the one beside it: %w: "+
			"run kubectl debug with --profile=general, or as that container's user and group", denied)
	}
	return pod, nil
}

func (pod Pod) hasRDMA() bool { return pod.hasFile("/dev/infiniband") || len(grantsIn(pod.Env)) > 0 }

// processesOfOtherContainers returns the processes that have other mounts than ours, the oldest first.
// It compares mounts, because every user may read those.
func processesOfOtherContainers(proc string) []int {
	ours := firstMountID(proc + "/self")
	entries, _ := os.ReadDir(proc)
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		theirs := firstMountID(proc + "/" + entry.Name())
		if theirs != "" && theirs != ours {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// firstMountID takes the folder of a process. It returns "" if the process has ended.
func firstMountID(process string) string {
	mounts, _ := os.ReadFile(process + "/mountinfo")
	id, _, _ := strings.Cut(string(mounts), " ")
	return id
}

// containerOf describes the container of another process, which has the same interfaces as the pod.
func (pod Pod) containerOf(proc string, pid int) (Pod, error) {
	process := proc + "/" + strconv.Itoa(pid)
	environment, err := os.ReadFile(process + "/environ")
	if err != nil {
		return Pod{}, err
	}
	limit, err := lockedMemoryOf(process)
	if err != nil {
		return Pod{}, err
	}
	mayLock, err := mayLockMemory(pid, limit)
	if err != nil {
		return Pod{}, err
	}
	dir, _ := os.Readlink(process + "/cwd") // without a working folder, there is no config file to find in it
	remark := notef("this is about the container of process %d. From outside that container, check cannot open its device files "+
		"or run its ibv_devices, so it tests only whether the files exist", pid)
	return Pod{
		Root:          process + "/root",
		Dir:           dir,
		Open:          statOnly,
		Env:           variablesOf(strings.Split(string(environment), "\x00")),
		Interfaces:    pod.Interfaces,
		LockedMemory:  limit,
		MayLockMemory: mayLock,
		Other:         true,
		Remarks:       []Finding{remark},
	}, nil
}

// statOnly stands in for opening the device file of another container, which our own device cgroup would not allow.
func statOnly(path string) error {
	_, err := os.Stat(path)
	return err
}

// lockedMemoryLimit matches the soft limit in /proc/PID/limits, unless that is "unlimited".
var lockedMemoryLimit = regexp.MustCompile(`(?m)^Max locked memory +(\d+)`)

// lockedMemoryOf reads a process's limit from its folder in /proc. The system call prlimit would need more rights.
func lockedMemoryOf(process string) (uint64, error) {
	limits, err := os.ReadFile(process + "/limits")
	if err != nil {
		return 0, err
	}
	match := lockedMemoryLimit.FindSubmatch(limits)
	if match == nil {
		return unix.RLIM_INFINITY, nil
	}
	return strconv.ParseUint(string(match[1]), 10, 64)
}
