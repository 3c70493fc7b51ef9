package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"unicode"

	"gopkg.in/yaml.v3"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

// The limits on a file of manifests. The sizes also hold after YAML aliases are expanded.
const (
	manifestsMiB = 32
	// documentMiB is a little more than the 3 MiB that the API server takes for one object.
	// Decoding a document needs up to 100 times its size in memory.
	documentMiB = 4
	// deepestList is how many objects of a List kind may be nested in each other.
	deepestList = 4
)

// tagDirective matches the YAML directive %TAG at the start of a line. The decoder repeats the directive's
// prefix in each tag that uses it, much as it does for an alias. Manifests have no use for the directive.
var tagDirective = regexp.MustCompile(`(^|[\n\r\x{85}\x{2028}\x{2029}])%TAG[ \t]`)

// checkSizes returns an error if a file of manifests is too large to decode.
//
// kubectl's decoder writes out a whole value for each YAML alias, and so for each merge key. It limits
// the number of those values, but not their size. So a small file could otherwise take all memory.
func checkSizes(path string, text []byte) error {
	for document := range bytes.SplitSeq(text, []byte("\n---")) {
		if len(document) > documentMiB*hostfs.MiB {
			return fmt.Errorf("%s has a document that is larger than the limit of %d MiB: split it with ---",
				path, documentMiB)
		}
	}

	const fix = "use fewer aliases"
	jsonDocuments, yamlText := skipJSON(text)
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(yamlText)))
	fileSize := len(text)
	for number := jsonDocuments + 1; ; number++ {
		document, err := documents.Read()
		if err != nil {
			return nil // this is the end, or a bad separator at which the decoder stops too
		}
		if tagDirective.Match(document) {
			return fmt.Errorf("%s, document %d: the YAML directive %%TAG is not supported: remove it", path, number)
		}
		added, err := addedByAliases(document)
		if err != nil {
			return documentError(path, number, err)
		}
		if len(document)+added > documentMiB*hostfs.MiB {
			return fmt.Errorf("%s, document %d: its YAML aliases make it larger than the limit of %d MiB: %s",
				path, number, documentMiB, fix)
		}
		fileSize += added
		if fileSize > manifestsMiB*hostfs.MiB {
			return fmt.Errorf("%s: its YAML aliases make it larger than the limit of %d MiB: %s",
				path, manifestsMiB, fix)
		}
	}
}

// skipJSON counts the JSON objects at the start of a text, and returns the text after them.
// kubectl's decoder reads such objects as JSON, which has no aliases, and may go on with YAML after them.
func skipJSON(text []byte) (objects int, rest []byte) {
	rest = text
	for kubeyaml.IsJSONBuffer(rest) {
		decoder := json.NewDecoder(bytes.NewReader(rest))
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			break
		}
		objects++
		rest = bytes.TrimLeftFunc(rest[decoder.InputOffset():], isSpaceInLine)
		rest = bytes.TrimPrefix(rest, []byte("\n"))
	}
	return objects, rest
}

func isSpaceInLine(r rune) bool { return unicode.IsSpace(r) && r != '\n' }

// addedByAliases returns about how many bytes a YAML document gains when each alias is replaced with its value.
func addedByAliases(document []byte) (int, error) {
	mayHaveAliases := bytes.ContainsRune(document, '&') && bytes.ContainsRune(document, '*')
	if !mayHaveAliases {
		return 0, nil
	}
	var root yaml.Node // in this form, an alias is only a pointer to its value
	if err := yaml.Unmarshal(document, &root); err != nil {
		return 0, fmt.Errorf("error converting YAML to JSON: %w", err) // the words of kubectl's decoder
	}
	return nodeSizes{}.ofAliasesIn(&root), nil
}

// nodeSizes remembers the expanded size of each YAML node that it has measured, so that none is measured twice.
type nodeSizes map[*yaml.Node]int

// sizeCeiling is above every limit. Sums stop there, because nested aliases would overflow an int.
const sizeCeiling = 2 * manifestsMiB * hostfs.MiB

// ofAliasesIn returns the expanded size of all aliases in a node.
func (sizes nodeSizes) ofAliasesIn(node *yaml.Node) int {
	if node.Kind == yaml.AliasNode {
		return sizes.of(node.Alias)
	}
	sum := 0
	for _, child := range node.Content {
		sum = min(sum+sizes.ofAliasesIn(child), sizeCeiling)
	}
	return sum
}

// of returns the size of a node after its aliases are expanded.
func (sizes nodeSizes) of(node *yaml.Node) int {
	if node.Kind == yaml.AliasNode {
		return sizes.of(node.Alias)
	}
	if size, isKnown := sizes[node]; isKnown {
		return size
	}
	sizes[node] = 0 // ends the recursion if the node contains itself, which the decoder refuses

	const punctuation = len(", ") // so that empty values count too
	size := len(node.Value) + punctuation
	for _, child := range node.Content {
		size = min(size+sizes.of(child), sizeCeiling)
	}
	sizes[node] = size
	return size
}
