package config

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// DefaultPrefix is that of a pool's resource, unless the config has a resourcePrefix.
const DefaultPrefix = "rdma"

// resource reads a resource's prefix and name, and checks them by kubelet's rules.
func (r *report) resource(entry, prefixField, nameField field) (prefix, name string) {
	start := r.mark()
	prefix = cmp.Or(r.oneString(prefixField), DefaultPrefix)
	name = r.oneString(nameField)
	if r.hasFaultSince(start) {
		return prefix, name
	}
	r.checkResourceName(entry, nameField, name)
	r.checkResourcePrefix(prefixField, prefix)
	return prefix, name
}

func (r *report) checkResourceName(entry, f field, name string) {
	beforeSlash, afterSlash, hasSlash := strings.Cut(name, "/")
	switch {
	case name == "":
		r.fault(entry.StartOffset,
			`there is no resourceName: write for example "resourceName": "ib", which pods request as rdma/ib`)
	case hasSlash:
		r.wrong(f, fmt.Sprintf(`the prefix has its own key: write "resourcePrefix": %s, "resourceName": %s`,
			wording.Quote(beforeSlash), wording.Quote(afterSlash)))
	case !isLabelKey(name):
		r.wrong(f, "write at most 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends")
	}
}

func (r *report) checkResourcePrefix(f field, prefix string) {
	// A ResourceQuota puts this before the resource, and the result must still be a valid name.
	const quotaPrefix = "requests."
	isReserved := strings.HasSuffix(prefix, "kubernetes.io") || strings.HasPrefix(prefix, quotaPrefix)
	switch {
	case !isDNSName(quotaPrefix + prefix):
		r.wrong(f, `kubelet takes only a DNS name of at most 244 lower-case letters, digits, '-' and '.': `+
			`write for example "example.com"`)
	case isReserved:
		r.wrong(f, `that prefix is reserved for Kubernetes: write for example "rdma"`)
	}
}

// nodeSelector reads the labels that a node must have.
func (r *report) nodeSelector(f field) map[string]string {
	if !f.absent() && f.kind() != objectKind {
		r.wrong(f, `write labels and their values, as {"example.com/fabric": "ib"}`)
	}
	labels := map[string]string{}
	for _, label := range f.members() {
		r.checkLabel(label)
		labels[label.key] = label.scalar()
	}
	return labels
}

// checkLabel reports the first fault in the name or the value of a label.
func (r *report) checkLabel(label field) {
	f := label.calledBy("nodeSelector's " + wording.Quote(label.key))
	switch {
	case !isLabelKey(label.key):
		r.fault(f.StartOffset, f.key+` cannot be a label: write a name as "kubectl get nodes --show-labels" shows it`)
	case f.kind() == objectKind:
		r.wrong(f, `put the labels directly into nodeSelector, as {"example.com/fabric": "ib"}`)
	case f.absent() || f.kind() == listKind:
		r.wrong(f, "write the label's value as one string, and repeat the pool for other values")
	case !isLabelValue(f.scalar()):
		r.wrong(f, "no label can have that value: write at most 63 letters, digits, '-', '_' and '.'")
	}
}

// Kubernetes' own checks return a list of errors, which is empty for a valid text.

func isLabelKey(text string) bool   { return len(content.IsLabelKey(text)) == 0 }
func isLabelValue(text string) bool { return len(content.IsLabelValue(text)) == 0 }
func isDNSName(text string) bool    { return len(content.IsDNS1123Subdomain(text)) == 0 }
