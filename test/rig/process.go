package rig

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// A Log collects output. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Count returns how often the text has been logged.
func (l *Log) Count(text string) int { return strings.Count(l.String(), text) }

// A Process is a running program.
type Process struct {
	*os.Process
	Log *Log
	// Wait returns how the program ended, each time that it is called.
	Wait func() error
}

// Start runs a program with both of its outputs in one log. It panics if the program cannot be run.
func Start(program string, args ...string) *Process {
	log := &Log{}
	command := exec.Command(program, args...) //nolint:noctx // Stop ends it.
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		panic(err)
	}
	return &Process{Process: command.Process, Log: log, Wait: sync.OnceValue(command.Wait)}
}

// Stop sends a signal, and waits for the end.
func (p *Process) Stop(signal syscall.Signal) error {
	_ = p.Signal(signal) // it may have ended already
	return p.Wait()
}
