package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// kindsWithConfig are the kinds of Kubernetes objects that can hold this plugin's config.
var kindsWithConfig = []string{"ConfigMap", "NicClusterPolicy", "NicNodePolicy"}

// An object is a Kubernetes object that may hold a config.
type object struct {
	header
	body
}

// A header has the fields that objects of every kind share.
type header struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
}

// A body has the fields that can lead to a config. Other kinds may use the same field names with other types.
type body struct {
	// Items belongs to a List.
	Items []json.RawMessage `json:"items"`
	// Data and BinaryData belong to a ConfigMap.
	Data       map[string]json.RawMessage `json:"data"`
	BinaryData map[string]json.RawMessage `json:"binaryData"`
	// Spec belongs to Network Operator's policies.
	Spec struct {
		NodeSelector map[string]string          `json:"nodeSelector"`
		Plugin       map[string]json.RawMessage `json:"rdmaSharedDevicePlugin"`
	} `json:"spec"`
}

// title returns the object's kind and name as messages show them, such as "ConfigMap kube-system/rdma-devices".
func (h header) title() string {
	name := strings.TrimPrefix(h.Metadata.Namespace+"/"+h.Metadata.Name, "/")
	return wording.Safe(h.Kind + " " + name)
}

// decodeObjects decodes a file of YAML or JSON manifests as kubectl does, and returns
// the objects that may hold a config.
func decodeObjects(path string, text []byte) ([]object, error) {
	if err := checkSizes(path, text); err != nil {
		return nil, err
	}
	decoder := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), hostfs.MiB)
	var objects []object
	for number := 1; ; number++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, documentError(path, number, err)
		}
		inDocument, err := objectsIn(document, 0)
		if err != nil {
			return nil, documentError(path, number, err)
		}
		objects = append(objects, inDocument...)
	}
}

// documentError names the document that has an error. The cause may quote the file, so it is made safe to print.
func documentError(path string, number int, cause error) error {
	return fmt.Errorf("%s, document %d: %s", path, number, wording.Safe(cause.Error()))
}

// objectsIn returns the objects in a document that may hold a config: the document itself, and the items of a List.
// depth is the number of lists around the document.
func objectsIn(document json.RawMessage, depth int) ([]object, error) {
	if len(document) == 0 {
		return nil, nil
	}
	var o object
	if err := kubejson.Unmarshal(document, &o.header); err != nil {
		return nil, errors.New("it is not a Kubernetes object")
	}
	isList := strings.HasSuffix(o.Kind, "List")
	if !isList && !slices.Contains(kindsWithConfig, o.Kind) {
		return nil, nil
	}
	if err := kubejson.Unmarshal(document, &o.body); err != nil {
		return nil, fmt.Errorf("its %s has a field of the wrong type: %w", o.Kind, err)
	}
	if isList && depth >= deepestList {
		return nil, fmt.Errorf("its lists are nested deeper than the limit of %d", deepestList)
	}

	objects := []object{o}
	for _, item := range o.Items {
		inItem, err := objectsIn(item, depth+1)
		if err != nil {
			return nil, err
		}
		objects = append(objects, inItem...)
	}
	return objects, nil
}
