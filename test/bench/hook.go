package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// hookCalls calls the hook as a runtime does, for a container with that many tasks. Each asks
// for a little locked memory, which needs no privilege. Interfaces would need a kernel with RDMA.
func hookCalls(tasks int) func(*bench) ([]float64, error) {
	return func(b *bench) ([]float64, error) {
		container := exec.CommandContext(context.Background(), b.binary, "validate", "-") // it waits for its input
		container.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
		input, err := container.StdinPipe()
		if err = cmp.Or(err, container.Start()); err != nil {
			return nil, err
		}
		defer func() { _, _ = input.Close(), container.Wait() }()
		var arguments, hooks []string
		for i := range tasks {
			arguments = append(arguments, fmt.Sprintf(`{"memlock":%d}`, 4096+i))
			hooks = append(hooks, fmt.Sprintf(`{"args": [%q, "hook", %q]}`, b.binary, arguments[i]))
		}
		b.host.Write("/bundle/config.json", `{"hooks": {"createRuntime": [`+strings.Join(hooks, ",")+`]}}`)
		time.Sleep(rest)
		began := time.Now()
		for _, argument := range arguments {
			hook := exec.CommandContext(context.Background(), b.binary, "hook", argument)
			hook.Dir = "/bundle" // as with a runtime
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"pid": %d, "bundle": "/bundle"}`, container.Process.Pid))
			if output, err := hook.CombinedOutput(); err != nil {
				return nil, fmt.Errorf("%w: %s", err, output)
			}
		}
		return milliseconds(time.Since(began)), nil
	}
}
