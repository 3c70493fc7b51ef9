package check

import (
	"context"
	"os/exec"
	"path/filepath"
	"time"
)

// run returns the output of one of the image's programs, and whether the program ran to its end.
func (pod Pod) run(program string) (output string, ran bool) {
	const patience = 2 * time.Second
	if pod.Other {
		return "", false // the program would run with the libraries of this container, and not with its own
	}
	path, found := pod.findProgram(program)
	if !found {
		return "", false
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, path)
	command.WaitDelay = patience
	text, _ := command.Output() // a program that finds no adapter exits with an error, and that is an answer too
	ran = command.ProcessState != nil && command.ProcessState.Exited()
	return string(text), ran
}

// findProgram searches the absolute folders of the pod's PATH.
func (pod Pod) findProgram(program string) (path string, found bool) {
	for _, folder := range only(filepath.SplitList(pod.Env["PATH"]), filepath.IsAbs) {
		path, err := exec.LookPath(filepath.Join(pod.Root, folder, program))
		if err == nil {
			return path, true
		}
	}
	return "", false
}
