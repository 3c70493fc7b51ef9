package main

import (
	"cmp"
	"runtime/debug"
)

// buildVersion is set by the linker where the build has no git folder to look at.
var buildVersion string

// version names the build. For a commit without a tag, Go makes a
// pseudo-version that ends in the commit's hash.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || buildVersion != "" {
		return cmp.Or(buildVersion, "unknown")
	}
	return cmp.Or(info.Main.Version, "unknown")
}
