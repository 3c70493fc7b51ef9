package config

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// resource reads a resource's prefix and name, by kubelet's rules.
func (r *report) resource(entry, prefixField, nameField field) (prefix, name string) {
	before := r.faults
	prefix, name = r.name(prefixField, "rdma"), r.name(nameField, "")
	if r.faults > before {
		return prefix, name
	}
	switch first, second, hasSlash := strings.Cut(name, "/"); {
	case name == "":
		r.fault(entry.StartOffset, `there is no resourceName: write, say, "resourceName": "ib", which pods request as rdma/ib`)
	case hasSlash:
		r.wrong(nameField, fmt.Sprintf(`the prefix has its own key: write "resourcePrefix": %s, "resourceName": %s`, wording.Quote(first), wording.Quote(second)))
	case len(content.IsLabelKey(name)) > 0:
		r.wrong(nameField, "write at most 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends")
	}
	// Quotas put "requests." before the name, and the result must still be valid.
	switch {
	case len(content.IsDNS1123Subdomain("requests."+prefix)) > 0:
		r.wrong(prefixField, `kubelet takes only a DNS name of at most 244 lower-case letters, digits, '-' and '.': write, say, "example.com"`)
	case strings.HasSuffix(prefix, "kubernetes.io") || strings.HasPrefix(prefix, "requests."):
		r.wrong(prefixField, `Kubernetes keeps that for itself: write, say, "rdma"`)
	}
	return prefix, name
}

func (r *report) nodeSelector(f field) map[string]string {
	if !f.absent() && f.kind() != '{' {
		r.wrong(f, `write labels and their values, as {"example.com/fabric": "ib"}`)
	}
	labels := map[string]string{}
	for _, label := range f.members() {
		value := field{"nodeSelector's " + wording.Quote(label.key), label.Value}
		switch {
		case len(content.IsLabelKey(label.key)) > 0:
			r.fault(label.StartOffset, fmt.Sprintf(`%s cannot be a label: write a name as "kubectl get nodes --show-labels" shows it`, value.key))
		case value.kind() == '{':
			r.wrong(value, `put the labels straight into nodeSelector, as {"example.com/fabric": "ib"}`)
		case value.absent() || value.kind() == '[':
			r.wrong(value, "write the label's value as one string, and repeat the pool for other values")
		case len(content.IsLabelValue(value.scalar())) > 0:
			r.wrong(value, "no label can have that value: write at most 63 letters, digits, '-', '_' and '.'")
		}
		labels[label.key] = value.scalar()
	}
	return labels
}
