package pool

import "fmt"

// installation names all that must be on the host's disk for a pool to serve, with the flags that tell where.
// A failure is the node's only if the same installation has worked before. It is empty if the pool needs nothing.
func (b builder) installation(members []Member) string {
	needsSpec := b.in.UseCDI || b.in.hasDRA()
	needsHook := b.entry.UsesHook() && !b.in.NoHookDir
	switch {
	case len(members) == 0:
		return ""
	case needsHook:
		return fmt.Sprintf("spec: %t, hook: %s", needsSpec, b.in.HookDir)
	case needsSpec:
		return "spec"
	}
	return ""
}

// lastInstallation returns the installation that has worked last.
func (b builder) lastInstallation(members []Member) string {
	hasFailed := b.in.Unwritten[b.entry.Resource()] != ""
	if hasFailed || len(members) == 0 {
		return b.before.Installed
	}
	return b.installation(members)
}
