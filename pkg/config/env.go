package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (r *report) env(f field) map[string]string {
	// Linux refuses to start a program with a variable of 128 KiB, and placeholders need room.
	const longestName, longestValue = 255, 4096
	if f.absent() {
		return nil
	} else if f.kind() != '{' {
		r.wrong(f, `write variables and their values, as {"UCX_NET_DEVICES": "{ports},lo"}`)
	}
	variables := map[string]string{}
	for _, m := range f.members() {
		value := field{"env's " + wording.Quote(m.key), m.Value}
		switch err := checkTemplate(value.scalar()); {
		case len(m.key) > longestName || !variableName.MatchString(m.key):
			r.fault(m.StartOffset, fmt.Sprintf("%s cannot be a variable: write letters, digits and '_', at most %d, and do not start with a digit", value.key, longestName))
		case strings.HasPrefix(m.key, GrantPrefix):
			r.fault(m.StartOffset, fmt.Sprintf("%s starts with %s, which the plugin keeps for the granted devices: rename it", value.key, GrantPrefix))
		case value.absent() || !value.isScalar():
			r.wrong(value, "write one string")
		case len(value.scalar()) > longestValue || strings.ContainsRune(value.scalar(), 0):
			r.wrong(value, fmt.Sprintf("write at most %d bytes, and no NUL", longestValue))
		case err != nil:
			r.wrong(value, err.Error())
		}
		variables[m.key] = value.scalar()
	}
	return variables
}
