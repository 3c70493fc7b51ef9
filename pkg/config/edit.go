package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// Embedded is the name of the built-in default config.
const Embedded = "the embedded default"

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
	v := Version{Name: name, Data: data}
	v.Config, v.Problems = Parse(name, data)
	return v
}

// Hash is the start of the content's SHA-256, as sha256sum prints it.
func (v Version) Hash() string { return fmt.Sprintf("%x", sha256.Sum256(v.Data))[:12] }

// Faults returns the problems for which a part is skipped.
func (v Version) Faults() []Problem {
	return slices.DeleteFunc(slices.Clone(v.Problems), func(p Problem) bool { return !p.Fault })
}

// Usable is false if the content cannot be understood, or if faults have left it with no pool.
func (v Version) Usable() bool {
	return v.Config != nil && (len(v.Config.Pools) > 0 || len(v.Faults()) == 0)
}

// A Status is the config in force, and how the file relates to it. Nothing in it changes afterwards.
type Status struct {
	// InForce has a nil Config until one has been usable.
	InForce Version
	// Refusals tell why the file is not in force. They are empty if it is.
	Refusals []string

	// read is the content that this status is about, so that it is parsed only once.
	read []byte
}

// Clean reports whether the file is in force, with no fault.
func (s Status) Clean() bool { return len(s.Refusals)+len(s.InForce.Faults()) == 0 }

// Served returns the config in force, or an empty one if there is none.
func (s Status) Served() *Config { return cmp.Or(s.InForce.Config, &Config{}) }

// Fallback returns the version that a bad edit leaves in force, or zero. The embedded default is
// none, since it offers every adapter. Nor is a config whose every pool is faulty.
func (s Status) Fallback() Version {
	if s.InForce.Name == Embedded || !s.InForce.Usable() {
		return Version{}
	}
	return s.InForce
}

// Describes reports whether this is already the status of a file with that name and content.
func (s Status) Describes(name string, data []byte) bool {
	isSameContent := s.read != nil && bytes.Equal(data, s.read)
	isRefused := len(s.Refusals) > 0 // the version in force may then have another name
	return isSameContent && (isRefused || name == s.InForce.Name)
}

// Equal reports whether two statuses have the same config in force, and the same refusals.
func (s Status) Equal(other Status) bool {
	isSameVersion := s.InForce.Name == other.InForce.Name && bytes.Equal(s.InForce.Data, other.InForce.Data)
	return isSameVersion && slices.Equal(s.Refusals, other.Refusals)
}

// Refusing returns the status once the file is refused for a reason outside its content.
// That reason may end, so the status describes no content, and each read is judged again.
func (s Status) Refusing(reason string) Status {
	return Status{InForce: s.Fallback(), Refusals: []string{reason}}
}

// After returns the status once the file has this content. With nothing better
// to keep, whatever can be used is. Otherwise a new fault refuses the whole edit.
func (s Status) After(v Version) Status {
	next := Status{InForce: s.Fallback(), read: append([]byte{}, v.Data...)}
	// An edit moves what was there, so faults are told apart by their messages and their number.
	tolerated := map[string]int{}
	for _, p := range next.InForce.Faults() {
		tolerated[p.Message]++
	}
	for _, p := range v.Faults() {
		if tolerated[p.Message]--; v.Config == nil || next.InForce.Config != nil && tolerated[p.Message] < 0 {
			next.Refusals = append(next.Refusals, p.String())
		}
	}
	if len(next.Refusals) == 0 {
		next.InForce = v
	}
	return next
}
