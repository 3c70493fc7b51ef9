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

// A launcher runs the exec command, and holds the values of its flags.
type launcher struct {
	checker
	warnOnly bool
}

func (a *app) execCommand() subcommand {
	l := &launcher{checker: checker{app: a}}
	warnOnly := &cli.BoolFlag{
		Name:        "warn-only",
		Usage:       "run COMMAND even if the check fails",
		Destination: &l.warnOnly,
	}
	return subcommand{
		Command: &cli.Command{
			Name:         "exec",
			Usage:        "start a job: check RDMA, set the variables of its libraries, and then run COMMAND",
			ArgsUsage:    "-- COMMAND...",
			StopOnNthArg: new(1), // flags after the name of the job's program belong to that program
			Flags:        append(l.defineFlags(), warnOnly),
			Action:       l.launch,
		},
		daemonFlags:      []string{"host-root"},
		example:          "--preset nccl --expect-devices 8 -- torchrun train.py",
		maxArgs:          anyNumber,
		ignoresVariables: true,
	}
}

// launch replaces this process with the job. It returns only if it fails.
func (l *launcher) launch(_ context.Context, command *cli.Command) error {
	arguments := command.Args().Slice()
	if len(arguments) == 0 {
		return errors.New("there is no command: write exec [options] -- COMMAND")
	}
	demands, err := l.demands()
	if err != nil {
		return err
	}
	program, err := findProgram(arguments[0])
	if err != nil {
		return err
	}
	if err := l.prepare(demands); err != nil {
		if !l.warnOnly {
			return err
		}
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	err = syscall.Exec(program, arguments, os.Environ())
	return fmt.Errorf("run %s: %w", program, err)
}

// findProgram searches PATH as a shell does. Unlike Go, a shell also accepts a program that it finds through ".".
func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	return path, err
}

// prepare sets the limit on locked memory and the variables that the job will inherit, and prints the findings.
func (l *launcher) prepare(demands check.Demands) error {
	if err := raiseLockedMemory(); err != nil {
		return fmt.Errorf("raise the limit on locked memory: %w", err)
	}
	pod, err := check.Here(l.hostRoot)
	if err != nil {
		return err
	}
	result, err := check.Examine(pod, demands)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(result.Variables)) {
		value := result.Variables[name]
		if err := os.Setenv(name, value); err != nil {
			return err
		}
		result.Findings = append(result.Findings, check.Finding{Level: check.OK, Text: "set " + name + "=" + value})
	}
	return l.printResult(os.Stderr, result)
}

// raiseLockedMemory raises the soft limit on locked memory to the hard limit.
func raiseLockedMemory() error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); err != nil {
		return err
	}
	limit.Cur = limit.Max
	return unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit)
}
