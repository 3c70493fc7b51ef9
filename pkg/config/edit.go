package config

import (
	"bytes"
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

// Mistakes returns the warnings about something that is most likely not meant.
func (v Version) Mistakes() []Problem {
	return slices.DeleteFunc(slices.Clone(v.Problems), func(p Problem) bool { return !p.Mistake })
}

// A Status is the config in force, and how the file relates to it. Nothing in it changes afterwards.
type Status struct {
	// InForce has a nil Config until one has been usable.
	InForce Version
	// Refusals tell why the file is not in force. They are empty if it is.
	Refusals []string

	// read is the last content, and failure the last error, so that each is dealt with once.
	read    []byte
	failure string
}

// Clean reports whether the file is in force, with no fault.
func (s Status) Clean() bool { return len(s.Refusals)+len(s.InForce.Faults()) == 0 }

// AfterRead returns the status after a read of the file, which may have failed, and whether that differs.
func (s Status) AfterRead(name string, data []byte, err error) (next Status, changed bool) {
	switch {
	case err != nil:
		return Status{InForce: s.InForce, Refusals: []string{err.Error()}, failure: err.Error()}, err.Error() != s.failure
	case s.read != nil && bytes.Equal(data, s.read) && (name == s.InForce.Name || len(s.Refusals) > 0):
		return s, false
	}
	return s.After(ParseVersion(name, data)), true
}

// After returns the status once the file has this content. With nothing better
// to keep, whatever can be used is. Otherwise a new fault or a new likely
// mistake refuses the whole edit.
func (s Status) After(v Version) Status {
	next := Status{InForce: s.InForce, read: append([]byte{}, v.Data...)}
	// An edit moves what was there, so problems are told apart by their messages and their number.
	tolerated := map[string]int{}
	for _, p := range s.InForce.Problems {
		tolerated[p.Message]++
	}
	for _, p := range v.Problems {
		tolerated[p.Message]--
		isNew := s.InForce.Config != nil && tolerated[p.Message] < 0
		if v.Config == nil || isNew && (p.Fault || p.Mistake) {
			next.Refusals = append(next.Refusals, p.String())
		}
	}
	if len(next.Refusals) == 0 {
		next.InForce = v
	}
	return next
}
