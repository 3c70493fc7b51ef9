package hook

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

const (
	// resultsFile lies beside the hook's program, where only root can write.
	resultsFile = "results.json"
	resultsMiB  = 4
)

// ReadResults returns what the hook has recorded in its folder, on the host under root. Without a folder there are none.
func ReadResults(root, dir string) grant.HookResults {
	if dir == "" {
		return nil
	}
	data, _ := hostfs.ReadFile(filepath.Join(root, dir, resultsFile), resultsMiB) // there is no file before the first container
	return grant.DecodeHookResults(data)
}

// record adds the outcome of one run to the results in a folder. succeeded are CDI names, and failed may be nil.
func record(dir string, succeeded []string, failed *failure, now time.Time) error {
	if failed == nil {
		failed = &failure{}
	}
	hasName := func(name string) bool { return name != "" }
	if !slices.ContainsFunc(slices.Concat(succeeded, failed.names), hasName) {
		return nil // as after a restart that has made nothing new
	}

	// The lock is on the folder, since each write replaces the file.
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX); err != nil {
		return err
	}

	results := ReadResults("/", dir)
	if results == nil {
		results = grant.HookResults{}
	}
	for _, name := range succeeded {
		results[name] = results[name].AfterSuccess(now)
	}
	for _, name := range failed.names {
		results[name] = results[name].AfterFailure(failed.cause, grant.HookFailure{At: now, Fact: failed.fact, Fix: failed.fix})
	}
	data, err := results.Encode()
	if err != nil {
		return err
	}
	hostfs.RemoveDrafts(dir, resultsFile)
	file := hostfs.File{Path: filepath.Join(dir, resultsFile)}
	defer file.Close()
	return file.Write(data, "")
}
