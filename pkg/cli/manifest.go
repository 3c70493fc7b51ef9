package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3" // ghw links this copy already, and a second would cost the daemon memory

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

const maxManifestBytes = 32 << 20

// configsIn returns each config in a stream of manifests. The positions of their
// problems are those in the stream. Finding none is an error.
func configsIn(path string) ([]config.Version, error) {
	text, err := readManifests(path)
	if err != nil {
		return nil, err
	}
	s := stream{path: path, lines: strings.Split(text, "\n")}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return s.found, fmt.Errorf("%s: %w", path, err)
		}
		for _, object := range document.Content {
			s.search(object)
		}
	}
	if len(s.found) == 0 {
		return nil, fmt.Errorf("%s has no ConfigMap with a config.json, and no NicClusterPolicy with a config for rdmaSharedDevicePlugin", path)
	}
	return s.found, nil
}

func readManifests(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxManifestBytes+1))
	if len(data) > maxManifestBytes {
		return "", fmt.Errorf("%s is larger than the limit of 32 MiB", path)
	}
	return string(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))), err
}

type stream struct {
	path  string
	lines []string
	found []config.Version
}

func (s *stream) search(object *yaml.Node) {
	switch kind := field(object, "kind").Value; {
	case kind == "ConfigMap":
		s.add(object, field(object, "data", "config.json"), false)
	case kind == "NicClusterPolicy":
		s.add(object, field(object, "spec", "rdmaSharedDevicePlugin", "config"), true)
	case strings.HasSuffix(kind, "List"):
		for _, item := range field(object, "items").Content {
			s.search(item)
		}
	}
}

// field returns a zero node if there is no such field.
func field(node *yaml.Node, path ...string) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if len(path) == 0 {
		return node
	}
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == path[0] {
			return field(node.Content[i+1], path[1:]...)
		}
	}
	return &yaml.Node{}
}

func (s *stream) add(object, value *yaml.Node, underOperator bool) {
	if value.IsZero() {
		return
	}
	v := config.ParseVersion(s.path, []byte(value.Value))
	v.Name = fmt.Sprintf("%s %s in %s", field(object, "kind").Value, field(object, "metadata", "name").Value, s.path)
	fault := func(message string) config.Problem {
		return config.Problem{File: s.path, Line: 1, Column: 1, Fault: true, Message: message}
	}
	switch {
	case value.Kind != yaml.ScalarNode:
		v.Problems = []config.Problem{fault(`the config must be one string of JSON: put "|" after its key`)}
	case underOperator && v.Config != nil && (!json.Valid(v.Data) || strings.Contains(value.Value, "'")):
		v.Problems = append(v.Problems, fault("Network Operator needs plain JSON: remove comments, trailing commas and apostrophes"))
	}
	for i, p := range v.Problems {
		v.Problems[i].Line, v.Problems[i].Column = s.locate(value, p.Line, p.Column)
	}
	s.found = append(s.found, v)
}
