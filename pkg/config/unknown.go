package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// commentKey matches the other keys that people use for comments, which JSON lacks.
var commentKey = regexp.MustCompile(`(?i)^([#/$]|(comments?|description|notes?)\d*$)`)

// unknownKey is a fault wherever the key may have been meant to keep a device out.
func (r *report) unknownKey(at int, f field, s section) {
	unknown := fmt.Sprintf("the key %s is unknown: ", wording.Quote(f.key))
	switch advice := s.advice(f.key); {
	case strings.HasPrefix(f.key, "_"):
	case commentKey.MatchString(f.key) && f.isScalar():
		r.warn(at, unknown+`it is ignored, and a comment goes after // or under a key that starts with "_"`)
	case advice != "":
		r.fault(at, unknown+advice)
	case s.closed:
		r.fault(at, unknown+"the keys here are "+strings.Join(s.keys, ", "))
	case !f.isScalar():
		r.fault(at, unknown+`remove it, or start it with "_" to make it a comment`)
	default:
		r.warn(at, unknown+"it is ignored")
	}
}

// advice says what an unknown key was probably meant to be, or returns "".
func (s section) advice(key string) string {
	sections := []section{topSection, poolSection, healthSection, selectorSection}
	for _, other := range sections {
		if other.find(key) != "" {
			return "it belongs " + other.place
		}
	}
	if near := wording.Nearest(key, s.keys); near != "" {
		return fmt.Sprintf("the nearest known key is %q", near)
	}
	for _, other := range sections {
		if near := wording.Nearest(key, other.keys); near != "" {
			return fmt.Sprintf("the nearest known key is %q, which belongs %s", near, other.place)
		}
	}
	var parts []string
	for _, other := range sections {
		for _, known := range other.keys {
			if strings.Contains(strings.ToLower(key), strings.ToLower(known)) {
				parts = append(parts, strconv.Quote(known))
			}
		}
	}
	if len(parts) > 0 {
		return "did you mean " + strings.Join(parts, " or ") + "?"
	}
	return ""
}
