package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// The API server takes objects of at most 3 MiB. The decoder needs up to 100 times a document's size.
const (
	manifestsMiB = 32
	documentMiB  = 4
	deepestList  = 4
)

// A stream is the manifests of one file, decoded as kubectl does.
type stream struct {
	path string
	// values holds each value that may be a config, by the key that leads to it.
	values map[string][]value
}

type value struct {
	object       string
	raw          json.RawMessage
	isBinary     bool
	nodeSelector map[string]string
}

// The keys that lead to a config.
const (
	configMapKey = "config.json"
	operatorKey  = "rdmaSharedDevicePlugin"
)

// configsIn returns each config in a stream of manifests. Finding none is an error.
func configsIn(path string, data []byte) ([]foundConfig, error) {
	text := config.Text(data)
	for document := range bytes.SplitSeq(text, []byte("\n---")) {
		if len(document) > documentMiB*hostfs.MiB {
			return nil, fmt.Errorf("%s has a document that is larger than the limit of %d MiB: split it with ---", path, documentMiB)
		}
	}
	s := stream{path, map[string][]value{}}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), hostfs.MiB)
	for n := 1; ; n++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = s.search(document, 0)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %s", path, n, wording.Safe(err.Error()))
		}
	}
	all := append(s.configsUnder(configMapKey, text), s.configsUnder(operatorKey, text)...)
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no ConfigMap with this plugin's %s, and no NicClusterPolicy or NicNodePolicy with a config for %s", path, configMapKey, operatorKey)
	}
	return all, nil
}

func (s stream) search(raw json.RawMessage, depth int) error {
	var head struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
	}
	var body struct {
		Items      []json.RawMessage          `json:"items"`
		Data       map[string]json.RawMessage `json:"data"`
		BinaryData map[string]json.RawMessage `json:"binaryData"`
		Spec       struct {
			NodeSelector map[string]string          `json:"nodeSelector"`
			Plugin       map[string]json.RawMessage `json:"rdmaSharedDevicePlugin"`
		} `json:"spec"`
	}
	if len(raw) == 0 {
		return nil
	} else if err := kubejson.Unmarshal(raw, &head); err != nil {
		return errors.New("it is not a Kubernetes object")
	}
	isList := strings.HasSuffix(head.Kind, "List")
	if !isList && !slices.Contains([]string{"ConfigMap", "NicClusterPolicy", "NicNodePolicy"}, head.Kind) {
		return nil
	} else if err := kubejson.Unmarshal(raw, &body); err != nil {
		return fmt.Errorf("its %s has a field of the wrong type: %w", head.Kind, err)
	} else if isList && depth >= deepestList {
		return fmt.Errorf("its lists are nested deeper than the limit of %d", deepestList)
	}
	object := wording.Safe(head.Kind + " " + strings.TrimPrefix(head.Metadata.Namespace+"/"+head.Metadata.Name, "/"))
	add := func(key string, raw json.RawMessage, isBinary bool) {
		if raw != nil {
			s.values[key] = append(s.values[key], value{object, raw, isBinary, body.Spec.NodeSelector})
		}
	}
	add(configMapKey, body.Data[configMapKey], false)
	add(configMapKey, body.BinaryData[configMapKey], true)
	add(operatorKey, body.Spec.Plugin["config"], false)
	for _, item := range body.Items {
		if err := s.search(item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// configsUnder also gives each config the line of its key, if the text has that key once for each value.
func (s stream) configsUnder(key string, text []byte) (all []foundConfig) {
	places := regexp.MustCompile(`(?:^|[\s{,])["']?(`+regexp.QuoteMeta(key)+`)["']?\s*:`).FindAllSubmatchIndex(text, -1)
	line, counted := 1, 0
	for i, v := range s.values[key] {
		place := s.path
		if len(places) == len(s.values[key]) {
			line, counted = line+bytes.Count(text[counted:places[i][2]], []byte("\n")), places[i][2]
			place += ":" + strconv.Itoa(line)
		}
		place += ": " + v.object
		data, err := v.content()
		if err == nil && key == configMapKey && isForeign(v.object, data) {
			continue
		}
		f := foundConfig{config.ParseVersion(place, data), v.object, v.nodeSelector}
		fault := config.Problem{File: place, Line: 1, Column: 1, Fault: true}
		if f.Name = v.object + " in " + s.path; err != nil {
			fault.Message = `the config must be one string of JSON: put "|" after its key`
			f.Config, f.Problems = nil, []config.Problem{fault}
		} else if key == operatorKey && f.Config != nil && (!json.Valid(data) || bytes.ContainsRune(data, '\'')) {
			fault.Message = "Network Operator needs plain JSON: remove comments, trailing commas and apostrophes"
			f.Problems = append(f.Problems, fault)
		}
		all = append(all, f)
	}
	return all
}

func (v value) content() (data []byte, err error) {
	if v.isBinary {
		err = json.Unmarshal(v.raw, &data)
		return data, err
	}
	var text string
	err = json.Unmarshal(v.raw, &text)
	return []byte(text), err
}

var signOfOurs = regexp.MustCompile(`(?i)configList|rdmaHcaMax|rdma-devices$|rdma-shared`)

// isForeign reports whether a config.json is another program's. One that is broken could be ours.
func isForeign(object string, data []byte) bool {
	return json.Valid(data) && !signOfOurs.Match(data) && !signOfOurs.MatchString(object)
}
