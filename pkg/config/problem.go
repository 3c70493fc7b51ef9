package config

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"
)

// A Problem is something wrong in a config file.
type Problem struct {
	File string
	// Line and Column count from 1, in characters.
	Line, Column int
	// Fault is false for a warning, which changes nothing of what is served.
	Fault bool
	// Message says what is wrong, and the fix.
	Message string
}

// String returns FILE:LINE:COLUMN: and the message.
func (p Problem) String() string {
	severity := "warning: "
	if p.Fault {
		severity = ""
	}
	return fmt.Sprintf("%s:%d:%d: %s%s", p.File, p.Line, p.Column, severity, p.Message)
}

// maxListed bounds the faults, and the warnings, that one file can put into a log.
const maxListed = 100

// A report collects the problems of one file.
type report struct {
	file string
	text []byte
	// wasServed is nil, unless a saved config is being restored.
	wasServed func(Pool) bool
	// subject is the pool that is being read, as a prefix for messages.
	subject string
	findings
}

// findings only grow, so an earlier copy takes a report back to that point.
type findings struct {
	faults, warnings int
	problems         []Problem
	// strayKeys are the unknown keys among the faults.
	strayKeys []strayKey
}

func (r *report) fault(offset int, message string) {
	r.faults++
	r.add(offset, r.faults, Problem{Fault: true, Message: message})
}

func (r *report) warn(offset int, message string) {
	r.warnings++
	r.add(offset, r.warnings, Problem{Message: message})
}

func (r *report) add(offset, nth int, p Problem) {
	switch {
	case nth > maxListed+1:
		return
	case nth > maxListed:
		p.Message = fmt.Sprintf("there are more: fix these %d to see them", maxListed)
	default:
		p.Message = r.subject + p.Message
	}
	before := r.text[:offset]
	p.File = r.file
	p.Line = bytes.Count(before, []byte("\n")) + 1
	p.Column = utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	r.problems = append(r.problems, p)
}

func (r *report) sorted() []Problem {
	slices.SortStableFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return r.problems
}
