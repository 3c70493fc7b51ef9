package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// The keys that lead to a config in a manifest.
const (
	configMapKey = "config.json"
	operatorKey  = "rdmaSharedDevicePlugin"
)

// A candidate is a value in a manifest that may be this plugin's config.
type candidate struct {
	// key is configMapKey or operatorKey.
	key   string
	value json.RawMessage
	// isBase64 is set for a ConfigMap's binaryData.
	isBase64 bool
	// object and nodeSelector are as in a foundConfig.
	object       string
	nodeSelector map[string]string
}

// configsIn returns each config in a file of manifests. Finding none is an error.
func configsIn(path string, data []byte) ([]foundConfig, error) {
	text := config.Text(data)
	objects, err := decodeObjects(path, text)
	if err != nil {
		return nil, err
	}
	var configs []foundConfig
	for _, key := range []string{configMapKey, operatorKey} {
		candidates := candidatesUnder(key, objects)
		places := placesOf(key, len(candidates), path, text)
		for i, c := range candidates {
			if !c.isForAnotherProgram() {
				configs = append(configs, c.parse(path, places[i]))
			}
		}
	}
	if len(configs) == 0 {
		return nil, fmt.Errorf("%s has no ConfigMap with this plugin's %s, "+
			"and no NicClusterPolicy or NicNodePolicy with a config for %s", path, configMapKey, operatorKey)
	}
	return configs, nil
}

// candidatesUnder returns the values that the objects have under a key, in the order of the file.
func candidatesUnder(key string, objects []object) []candidate {
	var candidates []candidate
	for _, o := range objects {
		for _, c := range candidatesOf(o) {
			if c.key == key && c.value != nil {
				c.object = o.title()
				c.nodeSelector = o.Spec.NodeSelector
				candidates = append(candidates, c)
			}
		}
	}
	return candidates
}

// candidatesOf returns each field in which an object can hold a config. The value of an absent field is nil.
func candidatesOf(o object) []candidate {
	return []candidate{
		{key: configMapKey, value: o.Data[configMapKey]},
		{key: configMapKey, value: o.BinaryData[configMapKey], isBase64: true},
		{key: operatorKey, value: o.Spec.Plugin["config"]},
	}
}

// placesOf returns "PATH:LINE" for each of the values that a file has under a key.
//
// The decoder keeps no positions, so this searches the text for the key. If the text does not have the
// key exactly once for each value, as with aliases, the lines are unknown and each place is only "PATH".
func placesOf(key string, values int, path string, text []byte) []string {
	keyPattern := regexp.MustCompile(`(?:^|[\s{,])["']?(` + regexp.QuoteMeta(key) + `)["']?\s*:`)
	matches := keyPattern.FindAllSubmatchIndex(text, -1)
	if len(matches) != values {
		return slices.Repeat([]string{path}, values)
	}
	var places []string
	line := 1
	countedTo := 0
	for _, match := range matches {
		keyStart := match[2] // where the pattern's first group starts
		line += bytes.Count(text[countedTo:keyStart], []byte("\n"))
		countedTo = keyStart
		places = append(places, fmt.Sprintf("%s:%d", path, line))
	}
	return places
}

// content returns the file that the value stands for. It returns an error if the value is not a string.
func (c candidate) content() ([]byte, error) {
	if c.isBase64 {
		var data []byte
		err := json.Unmarshal(c.value, &data)
		return data, err
	}
	var text string
	err := json.Unmarshal(c.value, &text)
	return []byte(text), err
}

// signOfThisPlugin matches the keys of this plugin's config, and the usual names of its ConfigMap.
var signOfThisPlugin = regexp.MustCompile(`(?i)configList|rdmaHcaMax|rdma-devices$|rdma-shared`)

// isForAnotherProgram reports whether the value is the config.json of another program.
// A value that is not valid JSON could be this plugin's config, so it does not count as another's.
func (c candidate) isForAnotherProgram() bool {
	if c.key != configMapKey {
		return false
	}
	data, err := c.content()
	if err != nil || !json.Valid(data) {
		return false
	}
	return !signOfThisPlugin.Match(data) && !signOfThisPlugin.MatchString(c.object)
}

// parse returns the value as a config. Each of its problems starts with the place and the object.
func (c candidate) parse(path, place string) foundConfig {
	file := place + ": " + c.object
	data, err := c.content()
	v := config.ParseVersion(file, data)
	v.Name = c.object + " in " + path

	isOperatorConfig := c.key == operatorKey && v.Config != nil
	switch {
	case err != nil:
		const message = `the config must be one string of JSON: put "|" after its key`
		v.Config = nil
		v.Problems = []config.Problem{faultAtStart(file, message)}
	case isOperatorConfig && !isPlainJSON(data):
		const message = "Network Operator needs plain JSON: remove comments, trailing commas and apostrophes"
		v.Problems = append(v.Problems, faultAtStart(file, message))
	}
	return foundConfig{Version: v, object: c.object, nodeSelector: c.nodeSelector}
}

// isPlainJSON reports whether Network Operator can pass a config on: it must be standard JSON, with no apostrophe.
func isPlainJSON(data []byte) bool { return json.Valid(data) && !bytes.ContainsRune(data, '\'') }

func faultAtStart(file, message string) config.Problem {
	return config.Problem{File: file, Line: 1, Column: 1, Fault: true, Message: message}
}
