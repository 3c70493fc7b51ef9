package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// commentKey matches the keys that people use for comments, which JSON lacks.
var commentKey = regexp.MustCompile(`(?i)^([_#/$]|(comments?|description|notes?)\d*$)`)

func (r *report) unknownKey(at int, key string, s section) {
	message := fmt.Sprintf("the key %s is ignored: ", wording.Quote(key))
	switch advice := s.advice(key); {
	case commentKey.MatchString(key):
		r.warn(at, message+"write comments after //")
	case advice != "":
		r.mistake(at, message+advice)
	case s.closed:
		r.mistake(at, message+"the keys here are "+strings.Join(s.keys, ", "))
	default:
		r.warn(at, message+"it is not a key of this plugin")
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
	return ""
}
