package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	kubelabels "k8s.io/apimachinery/pkg/labels"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// labelsFileMiB limits the size of a file with a node's labels.
const labelsFileMiB = 1

// readLabelsFile returns the node labels in a file, or nil if there is no such file.
func readLabelsFile(path string) (map[string]string, error) {
	data, err := hostfs.ReadFile(path, labelsFileMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	labels, err := parseLabels(string(config.Text(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return labels, nil
}

// parseLabels reads node labels in either form that kubectl prints:
// a JSON object, or KEY=VALUE pairs between commas or on separate lines.
func parseLabels(text string) (map[string]string, error) {
	parse := parseLabelPairs
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		parse = parseLabelObject
	}
	labels, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("write KEY=VALUE,KEY=VALUE: %s", wording.Safe(err.Error()))
	}
	return labels, nil
}

func parseLabelObject(text string) (map[string]string, error) {
	var labels map[string]string
	err := json.Unmarshal([]byte(text), &labels)
	return labels, err
}

func parseLabelPairs(text string) (map[string]string, error) {
	pairs := strings.Split(strings.ReplaceAll(text, "\n", ","), ",")
	pairs = slices.DeleteFunc(pairs, func(pair string) bool { return strings.TrimSpace(pair) == "" })
	return kubelabels.ConvertSelectorToLabelsMap(strings.Join(pairs, ","))
}
