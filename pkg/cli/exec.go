package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

func (a *app) execCommand() command {
	c := &checker{app: a}
	var presets []string
	return command{
		uses: []string{"host-root"}, example: "--preset nccl --expect-devices 8 -- torchrun train.py", maxArgs: -1, inWorkload: true,
		Command: &cli.Command{
			Name: "exec", Usage: "as a job's entry point: check, set the libraries' variables, and become COMMAND", ArgsUsage: "-- COMMAND...",
			StopOnNthArg: new(1), // what follows the command's name is the command's
			Flags: append(c.define(), &cli.StringSliceFlag{
				Name: "preset", Usage: "set the variables of this `LIST` of libraries: " + strings.Join(config.Presets(), ","), Destination: &presets,
			}),
			Action: func(_ context.Context, command *cli.Command) error { return c.exec(presets, command.Args().Slice()) },
		},
	}
}

// exec returns only if it fails.
func (c *checker) exec(presets, arguments []string) (err error) {
	if len(arguments) == 0 {
		return errors.New("there is no command: write exec [options] -- COMMAND")
	}
	for _, preset := range presets {
		preset = strings.ToLower(strings.TrimSpace(preset))
		if !slices.Contains(config.Presets(), preset) {
			return fmt.Errorf("--preset has %s: write %s", wording.Quote(preset), strings.Join(config.Presets(), " or "))
		}
		c.demands.Presets = append(c.demands.Presets, preset)
	}
	program, err := exec.LookPath(arguments[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a shell would honour "." in PATH too
		return err
	}
	if err := raiseLockedMemory(); err != nil {
		return err
	}
	result, err := c.examine()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(result.Variables)) {
		result.Findings = append(result.Findings, check.Finding{Level: check.OK, Text: "set " + name + "=" + result.Variables[name]})
		if err := os.Setenv(name, result.Variables[name]); err != nil {
			return err
		}
	}
	if err := c.print(os.Stderr, result); err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, arguments, os.Environ()))
}

func raiseLockedMemory() error {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit)
	if err == nil {
		limit.Cur = limit.Max
		err = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit)
	}
	if err != nil {
		return fmt.Errorf("raise the limit on locked memory: %w", err)
	}
	return nil
}
