package check

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// providers gives, for a PCI driver, the name of its provider in rdma-core.
var providers = map[string]string{
	"mlx5_core": "mlx5", "mlx4_core": "mlx4", "ice": "irdma", "i40e": "irdma", "idpf": "irdma", "bnxt_en": "bnxt_re",
	"efa": "efa", "erdma": "erdma", "qede": "qedr", "cxgb4": "cxgb4", "hfi1": "hfi1verbs", "mana": "mana", "ionic": "ionic",
}

var systemLibraries = []string{"/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib", "/usr/local/lib64", "/lib/*-linux-gnu", "/lib64"}

const installProviders = "install ibverbs-providers on Debian and Ubuntu, or libibverbs on RHEL"

// image tells whether the image's libibverbs can drive the adapters. It never fails the check, since a job may bring its own.
func (e *examination) image() {
	devices := membersOf(e.ports)
	if output, ran := e.run("ibv_devices"); ran {
		for _, m := range devices {
			if !slices.Contains(strings.Fields(output), m.Device.Name) {
				e.say(Warning, "the image's ibv_devices does not list "+m.Device.Name+", so its libibverbs has no provider for it, "+
					"or one that does not fit this kernel: "+installProviders+", in a version that suits the node's driver")
			}
		}
		return
	}
	if !e.hasLibrary("libibverbs.so.1*") {
		e.say(Note, "the image has no libibverbs in the usual places. Unless the job brings its own, NCCL and UCX will find no adapter: "+installProviders)
		return
	}
	for _, m := range devices {
		provider := providers[m.Device.PCI.Driver]
		if strings.HasPrefix(m.Device.Key, "rxe-") {
			provider = "rxe"
		}
		if file := "lib" + provider + "-rdmav*.so"; provider != "" && !e.hasLibrary(file) && !e.hasLibrary("libibverbs/"+file) {
			e.say(Warning, "the image has libibverbs but not its "+provider+" provider, so programs will not find those adapters: "+installProviders)
		}
	}
}

func (e *examination) hasLibrary(pattern string) bool {
	return slices.ContainsFunc(slices.Concat(filepath.SplitList(e.Env["LD_LIBRARY_PATH"]), systemLibraries), func(dir string) bool {
		found, _ := filepath.Glob(filepath.Join(e.Root, dir, pattern))
		return len(found) > 0
	})
}

// run returns the output of one of the image's programs, and whether it ran to its end.
func (e *examination) run(program string) (output string, ran bool) {
	const patience = 2 * time.Second
	if e.Other {
		return "", false // it would run with this container's libraries
	}
	for _, dir := range filepath.SplitList(e.Env["PATH"]) {
		path, err := exec.LookPath(filepath.Join(e.Root, dir, program))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		command := exec.CommandContext(ctx, path)
		command.WaitDelay = patience
		text, _ := command.Output() // it fails if it finds no adapter
		return string(text), command.ProcessState != nil && command.ProcessState.Exited()
	}
	return "", false
}
