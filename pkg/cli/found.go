package cli

import (
	"cmp"

	kubelabels "k8s.io/apimachinery/pkg/labels"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// A foundConfig is a config from a file, with the Kubernetes object that holds it.
type foundConfig struct {
	config.Version
	// object is the object's kind and name. It is empty if the file is a plain config.
	object string
	// nodeSelector is that of a NicNodePolicy. The config reaches only the nodes that match it.
	nodeSelector map[string]string
}

// served returns the config that the plugin would serve. If the config is absent or
// cannot be used, that is a config with no pools.
func (f foundConfig) served() *config.Config {
	noPools, _ := config.Parse("", []byte(`{"configList": []}`))
	return cmp.Or(f.Config, noPools)
}

// needsLabels reports whether a node's pools depend on the node's labels.
func (f foundConfig) needsLabels() bool { return f.served().UsesLabels() || len(f.nodeSelector) > 0 }

// reaches reports whether a node with these labels gets the config.
func (f foundConfig) reaches(nodeLabels map[string]string) bool {
	return kubelabels.SelectorFromValidatedSet(f.nodeSelector).Matches(kubelabels.Set(nodeLabels))
}
