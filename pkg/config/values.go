package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A field is a value in the file, with the key that it stands under.
type field struct {
	key string
	hujson.Value
}

func (f field) kind() hujson.Kind {
	if f.Value.Value == nil {
		return 'n'
	}
	return f.Value.Value.Kind()
}

// absent is true for a null too.
func (f field) absent() bool { return f.kind() == 'n' }

func (f field) isScalar() bool { return f.kind() != '{' && f.kind() != '[' }

// isEmpty is true for null, "", [] and {}.
func (f field) isEmpty() bool {
	switch f.kind() {
	case '[':
		return len(f.items()) == 0
	case '{':
		return len(f.members()) == 0
	}
	return f.scalar() == ""
}

// scalar returns a string, number or boolean as trimmed text, and "" for anything else.
func (f field) scalar() string {
	if literal, ok := f.Value.Value.(hujson.Literal); ok && !f.absent() {
		return strings.TrimSpace(literal.String())
	}
	return ""
}

// shown describes the value for a message.
func (f field) shown() string {
	switch f.kind() {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case 'n':
		return "null"
	}
	return wording.Quote(f.scalar())
}

// items returns the elements of a list. Any other value stands for a list of one.
func (f field) items() []field {
	list, ok := f.Value.Value.(*hujson.Array)
	if f.absent() {
		return nil
	} else if !ok {
		return []field{f}
	}
	items := make([]field, len(list.Elements))
	for i, element := range list.Elements {
		items[i] = field{f.key, element}
	}
	return items
}

func (r *report) wrong(f field, fix string) {
	r.fault(f.StartOffset, fmt.Sprintf("%s is %s: %s", f.key, f.shown(), fix))
}

func (r *report) name(f field, otherwise string) string {
	if !f.isScalar() {
		r.wrong(f, "write one string")
	}
	if text := f.scalar(); text != "" {
		return text
	}
	return otherwise
}

// count reads a whole number. A huge one is cut to a value that is still past every limit.
func (r *report) count(f field, least, otherwise int) int {
	if f.absent() {
		return otherwise
	}
	n, err := strconv.ParseFloat(f.scalar(), 64)
	if err != nil || n != math.Trunc(n) || math.IsInf(n, 0) || n < float64(least) {
		r.wrong(f, fmt.Sprintf("write a whole number, from %d up, with no unit", least))
		return otherwise
	}
	return int(min(n, math.MaxInt32))
}

func (r *report) seconds(f field, otherwise int) time.Duration {
	return time.Duration(r.count(f, 0, otherwise)) * time.Second
}

func (r *report) flag(f field, otherwise bool) bool {
	if f.absent() {
		return otherwise
	}
	return r.choice(f, "false", "true", "false") == "true" // a faulty value turns nothing on
}

// choice returns the option that the value spells, in any case.
func (r *report) choice(f field, otherwise string, options ...string) string {
	if i := slices.IndexFunc(options, func(o string) bool { return strings.EqualFold(o, f.scalar()) }); i >= 0 {
		return options[i]
	}
	r.wrong(f, "write "+strings.Join(options, " or "))
	return otherwise
}
