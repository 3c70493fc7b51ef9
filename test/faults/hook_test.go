package faults

import (
	"fmt"
	"os"
	"os/exec"

	library "tags.cncf.io/container-device-interface/pkg/cdi"
)

// hookPrograms stand for several releases. Their content differs, so each has a copy of its own.
var hookPrograms = []string{"/releases/1", "/releases/2", "/releases/3"}

// newestHookProgram is kept for the last upgrade.
const newestHookProgram = "/releases/4"

func (w *world) writeHookPrograms() {
	for _, program := range append(hookPrograms, newestHookProgram) {
		w.Write(program, "#!/bin/sh\n# "+program+"\nexit 0")
	}
}

func takeModeAway(path string) error { return os.Chmod(path, 0) }

func overwriteProgram(path string) error {
	return os.WriteFile(path, []byte("#!/bin/sh\nexit 1\n"), 0o700)
}

// damageHook damages each copy, since only the specs tell which one is in use.
func (w *world) damageHook(damage func(path string) error) {
	for _, path := range w.glob(hookDir + "/*") {
		_ = damage(path) // the daemon may have removed it, or be running it
	}
}

// checkHook runs the program that a CDI device calls or mounts. The device is nil if its name does not resolve.
func (w *world) checkHook(device *library.Device) error {
	if device == nil {
		return errUndefined
	}
	var programs []string
	for _, hook := range device.ContainerEdits.Hooks {
		programs = append(programs, hook.Path)
	}
	for _, mount := range device.ContainerEdits.Mounts {
		programs = append(programs, mount.HostPath)
	}
	if len(programs) != 1 {
		return fmt.Errorf("it has the programs %v", programs)
	}
	if err := exec.CommandContext(w.t.Context(), w.Path(programs[0])).Run(); err != nil {
		return fmt.Errorf("its program does not run: %w", err)
	}
	return nil
}
