package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/urfave/cli/v3"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
)

func (a *app) execCommand() command {
	c := &checker{app: a}
	var warnOnly bool
	return command{
		uses: []string{"host-root"}, example: "--preset nccl --expect-devices 8 -- torchrun train.py", maxArgs: -1, inWorkload: true,
		Command: &cli.Command{
			Name: "exec", Usage: "as a job's entry point: check, set the libraries' variables, and become COMMAND", ArgsUsage: "-- COMMAND...",
			StopOnNthArg: new(1), // what follows the command's name is the command's
			Flags:        append(c.define(), toggle(&warnOnly, "warn-only", "start COMMAND whatever the check finds")),
			Action:       func(_ context.Context, command *cli.Command) error { return c.exec(command.Args().Slice(), warnOnly) },
		},
	}
}

// exec returns only if it fails.
func (c *checker) exec(arguments []string, warnOnly bool) error {
	if len(arguments) == 0 {
		return errors.New("there is no command: write exec [options] -- COMMAND")
	} else if err := c.checkFlags(); err != nil {
		return err
	}
	program, err := exec.LookPath(arguments[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a shell would honour "." in PATH too
		return err
	}
	if err := c.prepare(); err != nil && !warnOnly {
		return err
	} else if err != nil && !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, err)
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, arguments, os.Environ()))
}

// prepare gives this process the job's limit and variables, and prints the findings.
func (c *checker) prepare() error {
	if err := raiseLockedMemory(); err != nil {
		return err
	}
	pod, err := check.Here(c.hostRoot)
	if err != nil {
		return err
	}
	result, err := check.Examine(pod, c.demands)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(result.Variables)) {
		result.Findings = append(result.Findings, check.Finding{Level: check.OK, Text: "set " + name + "=" + result.Variables[name]})
		if err := os.Setenv(name, result.Variables[name]); err != nil {
			return err
		}
	}
	return c.print(os.Stderr, result)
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
