package config

import (
	"bytes"
	"cmp"
	"slices"
)

// A Status is the config in force, and how the file relates to it. A Status never changes: an edit gives a new one.
type Status struct {
	// InForce has a nil Config until a config has been usable.
	InForce Version
	// Refusals tell why the file is not in force. They are empty if it is.
	Refusals []string

	// read is the content that this status is about. It is kept so that the same content is parsed only once.
	read []byte
}

// Clean reports whether the file is in force, with no fault.
func (s Status) Clean() bool { return len(s.Refusals) == 0 && len(s.InForce.Faults()) == 0 }

// Served returns the config in force, or an empty one if there is none.
func (s Status) Served() *Config { return cmp.Or(s.InForce.Config, &Config{}) }

// Fallback returns the version that stays in force if an edit is refused, or zero if there is none.
// The embedded default never stays, since it offers every adapter. Nor does a config whose every pool is faulty.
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

// IsRefusedFromOutside reports whether the status comes from [Status.Refusing].
func (s Status) IsRefusedFromOutside() bool { return s.read == nil && len(s.Refusals) > 0 }

// After returns the status once the file has this content. If there is a fallback, one new fault
// refuses the whole edit. Without a fallback, the usable part of the content comes into force.
func (s Status) After(edit Version) Status {
	read := append([]byte{}, edit.Data...) // not nil, even for an empty file
	fallback := s.Fallback()
	refusals := refusalsOf(edit, fallback)
	if len(refusals) > 0 {
		return Status{InForce: fallback, Refusals: refusals, read: read}
	}
	return Status{InForce: edit, read: read}
}

// refusalsOf returns the reasons why an edit cannot replace the fallback.
func refusalsOf(edit, fallback Version) []string {
	var faults []Problem
	switch {
	case edit.Config == nil:
		faults = edit.Faults()
	case fallback.Config != nil:
		faults = newFaults(fallback, edit)
	}
	var refusals []string
	for _, fault := range faults {
		refusals = append(refusals, fault.String())
	}
	return refusals
}

// newFaults returns the faults that an edit adds. An edit can move an old fault
// to another line, so this compares how often each message occurs, and no positions.
func newFaults(before, after Version) []Problem {
	old := map[string]int{}
	for _, fault := range before.Faults() {
		old[fault.Message]++
	}
	var added []Problem
	for _, fault := range after.Faults() {
		if old[fault.Message] > 0 {
			old[fault.Message]--
			continue
		}
		added = append(added, fault)
	}
	return added
}
