// Package hookturn tells whose turn it is among the calls that a runtime makes to the hook for one container.
//
// The runtime starts the program once for each task, and only the first call has work to do. Most of the
// time of another call would go to initializing packages that it does not use. So this package ends
// such a call in its init function. It imports only the standard library, so that Go initializes it early.
package hookturn

import (
	"encoding/json"
	"os"
	"slices"
)

// A Hook is an entry of hooks.createRuntime in a container's config.json.
type Hook struct {
	Args []string `json:"args"`
}

// Tasks returns the argument of each of these hooks that calls the program, in the order of the calls.
func Tasks(program string, hooks []Hook) []string {
	var tasks []string
	for _, h := range hooks {
		if isCall(h.Args) && h.Args[0] == program {
			tasks = append(tasks, h.Args[2])
		}
	}
	return tasks
}

// isCall reports whether a command line has the form PROGRAM hook TASK.
func isCall(args []string) bool { return len(args) == 3 && args[1] == "hook" }

func init() {
	// runc and crun run the hook in the container's bundle. From any other folder, the package hook finds the same out later.
	if isCall(os.Args) && isLaterCall(os.Args, "config.json") {
		os.Exit(0)
	}
}

// isLaterCall reports whether a container's config has this call of the hook, and another one before it.
func isLaterCall(args []string, configFile string) bool {
	var config struct {
		Hooks struct {
			CreateRuntime []Hook `json:"createRuntime"`
		} `json:"hooks"`
	}
	data, err := os.ReadFile(configFile)
	if err != nil || json.Unmarshal(data, &config) != nil {
		return false
	}
	return slices.Index(Tasks(args[0], config.Hooks.CreateRuntime), args[2]) > 0
}
