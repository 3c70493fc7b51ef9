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

// maxListed limits the faults, and also the warnings, that one file can put into a log.
const maxListed = 100

// A report collects the problems of one file. Each method that reads a part of the
// file returns a value even after a fault, so that one run finds all problems.
type report struct {
	file string
	text []byte
	// wasServed is nil, unless a saved config is being restored.
	wasServed func(Pool) bool
	// subject starts each message. It names the pool that is being read.
	subject string

	problems []Problem
	// faults and warnings also count those that are not listed in problems.
	faults, warnings int
}

func (r *report) isRestoring() bool { return r.wasServed != nil }

// fault reports a fault at an offset in the text.
func (r *report) fault(offset int, message string) {
	r.faults++
	r.list(Problem{Fault: true, Message: message}, offset, r.faults)
}

// warn reports a warning at an offset in the text.
func (r *report) warn(offset int, message string) {
	r.warnings++
	r.list(Problem{Message: message}, offset, r.warnings)
}

// wrong reports a value as a fault, with its key and the fix.
func (r *report) wrong(f field, fix string) {
	r.fault(f.StartOffset, fmt.Sprintf("%s is %s: %s", f.key, f.shown(), fix))
}

// list adds the nth fault or warning to the problems. One last problem stands for all those past maxListed.
func (r *report) list(p Problem, offset, nth int) {
	switch {
	case nth <= maxListed:
		p.Message = r.subject + p.Message
	case nth == maxListed+1:
		p.Message = fmt.Sprintf("there are more problems: fix these %d to see the others", maxListed)
	default:
		return
	}
	p.File = r.file
	p.Line, p.Column = positionOf(r.text, offset)
	r.problems = append(r.problems, p)
}

func positionOf(text []byte, offset int) (line, column int) {
	before := text[:offset]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[lineStart:]) + 1
}

// sorted returns the problems in the order of their positions.
func (r *report) sorted() []Problem {
	return slices.SortedStableFunc(slices.Values(r.problems), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// A mark tells how much a report had found at one moment.
type mark struct{ listed, faults, warnings int }

func (r *report) mark() mark {
	return mark{listed: len(r.problems), faults: r.faults, warnings: r.warnings}
}

func (r *report) hasFaultSince(m mark) bool { return r.faults > m.faults }

// forgetSince removes the problems that were found after a mark.
func (r *report) forgetSince(m mark) {
	r.problems = r.problems[:m.listed]
	r.faults = m.faults
	r.warnings = m.warnings
}
