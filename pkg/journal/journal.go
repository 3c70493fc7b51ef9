// Package journal logs changes. Its user states everything that is true now,
// as often as it likes, and the journal logs only what is new.
package journal

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"
)

const (
	// A subject is flapping once it has repeated one line more than maxRepeats times.
	maxRepeats = 2
	// steadyTime is how long a line counts as a repeat, and how long a subject
	// must stay unchanged to stop flapping.
	steadyTime = time.Minute
)

// An Entry is what is true of one subject.
type Entry struct {
	Subject string
	Level   slog.Level
	Message string
	Attrs   []slog.Attr
	// Fact decides whether the entry is new. If it is empty, the message and the attributes decide.
	Fact string
	// Usual entries are logged only when they replace another entry of the subject.
	Usual bool
	// Ended, if set, is logged when the subject has no entry any more.
	Ended string
}

// Failure returns the entry for an error that lasts until it is no longer stated.
func Failure(level slog.Level, subject, consequence string, cause error) Entry {
	return Entry{
		Subject: subject,
		Level:   level,
		Message: consequence,
		Attrs:   []slog.Attr{slog.Any("cause", cause)},
		Ended:   "recovered",
	}
}

func (e Entry) line() string { return fmt.Sprint(e.Message, e.Attrs) }

// A Journal remembers what it has logged about each subject. It is not safe for concurrent use.
type Journal struct {
	log      *slog.Logger
	subjects map[string]*subject
}

// A subject is something that entries are about, such as a port.
type subject struct {
	// entry is the last one that was stated, or the line about its end.
	entry Entry
	// fact is empty while the subject has no entry.
	fact      string
	changedAt time.Time
	// recent holds, for each line, the last maxRepeats times at which it came up, whether it was logged or not.
	recent map[string][]time.Time
	// hidden counts the changes that were not logged, because the subject is flapping.
	hidden int
}

// New returns a journal in which nothing is true yet.
func New(log *slog.Logger) *Journal { return &Journal{log: log, subjects: map[string]*subject{}} }

// Set states everything that is true now. Of two entries for one subject, the first counts.
func (j *Journal) Set(entries ...Entry) {
	now := time.Now()
	stated := make(map[string]bool, len(entries))
	for _, e := range entries {
		if !stated[e.Subject] {
			stated[e.Subject] = true
			j.state(e, now)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.subjects)) {
		s := j.subjects[name]
		if !stated[name] && s.fact != "" {
			j.end(s, now)
		}
		if now.Sub(s.changedAt) >= steadyTime {
			j.settle(s)
		}
	}
}

// Due returns when Set should next be called to report the end of a flap, or zero.
func (j *Journal) Due() time.Time {
	var ends []time.Time
	for _, s := range j.subjects {
		if s.isFlapping() {
			ends = append(ends, s.changedAt.Add(steadyTime))
		}
	}
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

// state takes one entry, and logs it if it is new.
func (j *Journal) state(e Entry, now time.Time) {
	s := j.subjects[e.Subject]
	if s == nil {
		s = &subject{recent: map[string][]time.Time{}}
		j.subjects[e.Subject] = s
	}
	before := s.fact
	s.fact = cmp.Or(e.Fact, e.line())
	switch {
	case before == "" && e.Usual:
		s.entry = e
	case before != s.fact:
		j.change(s, e, now)
	}
}

// end logs that a subject has no entry any more.
func (j *Journal) end(s *subject, now time.Time) {
	name := s.entry.Subject
	s.fact = ""
	j.change(s, Entry{Subject: name, Message: s.entry.Ended, Attrs: []slog.Attr{slog.String("subject", name)}}, now)
}

// change logs the new entry of a subject, unless its line has come up too often.
func (j *Journal) change(s *subject, e Entry, now time.Time) {
	s.entry = e
	s.changedAt = now
	if e.Message == "" {
		return
	}
	line := e.line()
	s.forgetOldLines(now)
	isHidden := s.repeatsTooOften(line, now)
	s.remember(line, now)
	if !isHidden {
		j.write(e)
		return
	}
	if !s.isFlapping() {
		j.log.Warn(e.Subject + " keeps changing: repeated lines are left out until it has been steady for a minute")
	}
	s.hidden++
}

// settle is for a subject that has been steady. It logs the end of a flap, and forgets a subject that has no entry.
func (j *Journal) settle(s *subject) {
	if s.isFlapping() {
		j.log.Info(s.entry.Subject+" is steady again", "changesLeftOut", s.hidden)
		j.write(s.entry)
		s.hidden = 0
	}
	if s.fact == "" {
		delete(j.subjects, s.entry.Subject)
	}
}

func (j *Journal) write(e Entry) {
	if e.Message != "" {
		j.log.LogAttrs(context.Background(), e.Level, e.Message, e.Attrs...)
	}
}

func (s *subject) isFlapping() bool { return s.hidden > 0 }

// forgetOldLines forgets each line that has not come up for steadyTime.
func (s *subject) forgetOldLines(now time.Time) {
	maps.DeleteFunc(s.recent, func(_ string, times []time.Time) bool {
		last := times[len(times)-1]
		return now.Sub(last) >= steadyTime
	})
}

// repeatsTooOften reports whether a line that comes up now is to be left out. To start a flap,
// its repeats must fall within steadyTime. Slower repeats are enough to keep a flap going.
func (s *subject) repeatsTooOften(line string, now time.Time) bool {
	earlier := s.recent[line]
	if len(earlier) < maxRepeats {
		return false
	}
	return s.isFlapping() || now.Sub(earlier[0]) < steadyTime
}

func (s *subject) remember(line string, now time.Time) {
	times := s.recent[line]
	if len(times) == maxRepeats {
		times = times[1:]
	}
	s.recent[line] = append(times, now)
}
