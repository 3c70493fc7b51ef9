package config

import (
	"math"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// The kinds of JSON values. hujson names each kind by one character.
const (
	nullKind   hujson.Kind = 'n'
	falseKind  hujson.Kind = 'f'
	trueKind   hujson.Kind = 't'
	stringKind hujson.Kind = '"'
	numberKind hujson.Kind = '0'
	objectKind hujson.Kind = '{'
	listKind   hujson.Kind = '['
)

// A field is a value in the file, with the key that it stands under. The zero field is a key that is not written.
type field struct {
	// key is also the name of the value in messages.
	key string
	hujson.Value
}

// calledBy returns the same value with another name in messages.
func (f field) calledBy(name string) field { return field{key: name, Value: f.Value} }

func (f field) kind() hujson.Kind {
	if f.Value.Value == nil {
		return nullKind
	}
	return f.Value.Value.Kind()
}

// absent reports whether the key is not written, or has the value null.
func (f field) absent() bool { return f.kind() == nullKind }

func (f field) isScalar() bool { return f.kind() != objectKind && f.kind() != listKind }

// isEmpty is true for null, "", [] and {}.
func (f field) isEmpty() bool {
	switch f.kind() {
	case listKind:
		return len(f.items()) == 0
	case objectKind:
		return len(f.members()) == 0
	}
	return f.scalar() == ""
}

// scalar returns a string, number or boolean as trimmed text, and "" for anything else.
func (f field) scalar() string {
	literal, isLiteral := f.Value.Value.(hujson.Literal)
	if !isLiteral || f.absent() {
		return ""
	}
	return strings.TrimSpace(literal.String())
}

// number returns the value of a finite number, which may stand in quotes.
func (f field) number() (n float64, ok bool) {
	n, err := strconv.ParseFloat(f.scalar(), 64)
	isFinite := !math.IsNaN(n) && !math.IsInf(n, 0)
	return n, err == nil && isFinite
}

// shown describes the value for a message.
func (f field) shown() string {
	switch f.kind() {
	case objectKind:
		return "an object"
	case listKind:
		return "a list"
	case nullKind:
		return "null"
	}
	return wording.Quote(f.scalar())
}

// items returns the elements of a list. Any other value stands for a list of one.
func (f field) items() []field {
	if f.absent() {
		return nil
	}
	list, isList := f.Value.Value.(*hujson.Array)
	if !isList {
		return []field{f}
	}
	items := make([]field, len(list.Elements))
	for i, element := range list.Elements {
		items[i] = field{key: f.key, Value: element}
	}
	return items
}

// members returns an object's values, each under its key as written.
func (f field) members() []field {
	object, isObject := f.Value.Value.(*hujson.Object)
	if !isObject {
		return nil
	}
	members := make([]field, len(object.Members))
	for i, m := range object.Members {
		name := field{Value: m.Name}
		members[i] = field{key: name.scalar(), Value: m.Value}
	}
	return members
}

// member returns the first value under a key, which may be written in upper or lower case.
func (f field) member(key string) field {
	for _, m := range f.members() {
		if strings.EqualFold(m.key, key) {
			return m
		}
	}
	return field{}
}
