package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// The placeholders that the value of a variable can have.
const (
	DevicesPlaceholder = "{devices}" // mlx5_0,mlx5_1
	PortsPlaceholder   = "{ports}"   // mlx5_0:1,mlx5_1:1
)

// Linux does not start a program that has a variable of 128 KiB. These limits leave room to fill in the placeholders.
const (
	maxVariableName  = 255
	maxVariableValue = 4096
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// placeholder matches a word in braces. Other braces, as in JSON, are plain text.
	placeholder = regexp.MustCompile(`\{\s*[\w.-]+\s*\}`)
)

// env reads a pool's further variables.
func (r *report) env(f field) map[string]string {
	if f.absent() {
		return nil
	}
	if f.kind() != objectKind {
		r.wrong(f, `write variables and their values, as {"UCX_NET_DEVICES": "{ports},lo"}`)
	}
	variables := map[string]string{}
	for _, variable := range f.members() {
		r.checkVariable(variable)
		variables[variable.key] = variable.scalar()
	}
	return variables
}

// checkVariable reports the first fault in the name or the value of a variable.
func (r *report) checkVariable(variable field) {
	name, value := variable.key, variable.scalar()
	f := variable.calledBy("env's " + wording.Quote(name))
	templateErr := checkTemplate(value)
	switch {
	case len(name) > maxVariableName || !variableName.MatchString(name):
		r.fault(f.StartOffset, fmt.Sprintf(
			"%s cannot be a variable: write letters, digits and '_', at most %d, and do not start with a digit",
			f.key, maxVariableName))
	case strings.HasPrefix(name, GrantPrefix):
		r.fault(f.StartOffset, fmt.Sprintf(
			"%s starts with %s, which is reserved for the plugin's own variables: rename your variable", f.key, GrantPrefix))
	case f.absent() || !f.isScalar():
		r.wrong(f, "write one string")
	case len(value) > maxVariableValue || strings.ContainsRune(value, 0):
		r.wrong(f, fmt.Sprintf("write at most %d bytes, and no NUL", maxVariableValue))
	case templateErr != nil:
		r.wrong(f, templateErr.Error())
	}
}

// checkTemplate returns an error for the first unknown placeholder.
func checkTemplate(template string) error {
	for _, found := range placeholder.FindAllString(template, -1) {
		if found != DevicesPlaceholder && found != PortsPlaceholder {
			return fmt.Errorf("%s is not a placeholder: write %s or %s",
				wording.Quote(found), DevicesPlaceholder, PortsPlaceholder)
		}
	}
	return nil
}
