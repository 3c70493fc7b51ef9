package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Embedded is the name of the built-in default config.
const Embedded = "the built-in default config"

// A Version is one content of the config file.
type Version struct {
	Name string
	Data []byte
	// Config is nil if the content cannot be used.
	Config   *Config
	Problems []Problem
}

// ParseVersion parses one content.
func ParseVersion(name string, data []byte) Version {
	c, problems := Parse(name, data)
	return Version{Name: name, Data: data, Config: c, Problems: problems}
}

// Restore parses a saved config that was in force, perhaps under a release with other rules.
//
// A pool that was served then is kept even if it has faults by today's rules, and those faults are not
// reported. If the config file has the same faults, they count as new. So the file is refused, and
// the restored version stays in force.
func Restore(name string, data []byte, wasServed func(Pool) bool) Version {
	r := &report{file: name, wasServed: wasServed}
	c := r.config(data)
	return Version{Name: name, Data: data, Config: c, Problems: r.sorted()}
}

// Hash is the start of the content's SHA-256, as sha256sum prints it.
func (v Version) Hash() string { return fmt.Sprintf("%x", sha256.Sum256(v.Data))[:12] }

// Faults returns the problems that are not warnings.
func (v Version) Faults() []Problem {
	return slices.DeleteFunc(slices.Clone(v.Problems), func(p Problem) bool { return !p.Fault })
}

// Usable is false if the content cannot be understood, or if faults have left it with no pool.
func (v Version) Usable() bool {
	if v.Config == nil {
		return false
	}
	return len(v.Config.Pools) > 0 || len(v.Faults()) == 0
}
