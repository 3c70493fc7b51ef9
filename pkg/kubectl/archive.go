package kubectl

// A dump is a tar.gz with these files. "status --from" reads those with a star.
//
//	dump.json*                   the format's version, the time, and what is unknown of the cluster
//	nodes/NAME/explain.json*     the node's report, as the plugin has printed it
//	nodes/NAME/node.json*        the Node
//	nodes/NAME/survey.json*      why a report is missing, and the names of the holders
//	nodes/NAME/snapshot.tar.gz
//	nodes/NAME/config.json
//	nodes/NAME/POD.log, POD.previous.log
//
// A second installation on a node has explain-2.json and config-2.json.

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
)

const (
	dumpVersion = 1

	indexFile  = "dump.json"
	nodesDir   = "nodes"
	nodeFile   = "node.json"
	surveyFile = "survey.json"
	reportStem = "explain"
)

// A dumpIndex is the content of [indexFile].
type dumpIndex struct {
	Version    int       `json:"version"`
	Time       time.Time `json:"time"`
	RollingOut bool      `json:"rollingOut,omitempty"`
	// Part tells that a selector has chosen the nodes.
	Part     bool     `json:"part,omitempty"`
	Unknowns []string `json:"unknowns,omitempty"`
	// Missing tells which other files the dump lacks, and why.
	Missing []string `json:"missing,omitempty"`
}

// A nodeSurvey is the content of [surveyFile]. See [fleet.Node].
type nodeSurvey struct {
	Gap  fleet.Gap           `json:"gap,omitzero"`
	Pods map[string][]string `json:"pods,omitempty"`
}

// An archiveWriter writes a dump. It is safe for concurrent use. A nil one drops what it is given.
type archiveWriter struct {
	mu         sync.Mutex
	compressor *gzip.Writer
	files      *tar.Writer
	// err is the first error. Nothing is written after it.
	err error
}

func newArchiveWriter(out io.Writer) *archiveWriter {
	compressor := gzip.NewWriter(out)
	return &archiveWriter{compressor: compressor, files: tar.NewWriter(compressor)}
}

// close ends the archive, and returns the first error of any write.
func (w *archiveWriter) close() error {
	if w.err != nil {
		return w.err
	}
	return errors.Join(w.files.Close(), w.compressor.Close())
}

func (w *archiveWriter) write(path string, content []byte) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = w.files.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(content)), ModTime: time.Now().Truncate(time.Second)})
	}
	if w.err == nil {
		_, w.err = w.files.Write(content)
	}
}

// add writes one file of a node.
func (w *archiveWriter) add(node, file string, content []byte) {
	w.write(nodesDir+"/"+asPathPart(node)+"/"+asPathPart(file), content)
}

// asPathPart escapes a name from the cluster, so that it cannot lead to another folder on any system.
// A valid name of a Node or a pod stays as it is.
func asPathPart(name string) string {
	escaped := url.QueryEscape(name)
	if strings.Trim(escaped, ".") == "" {
		return strings.ReplaceAll(escaped, ".", "%2E")
	}
	return escaped
}

// numbered returns the name of a JSON file of the installation with this index.
func numbered(stem string, index int) string {
	if index == 0 {
		return stem + ".json"
	}
	return fmt.Sprintf("%s-%d.json", stem, index+1)
}

func (w *archiveWriter) addReports(node string, answers []answer) {
	for i, a := range answers {
		w.add(node, numbered(reportStem, i), a.json)
	}
}

// addNode leaves out the Node's annotations, in which other programs keep anything, and its long list of images.
func (w *archiveWriter) addNode(node *corev1.Node) {
	if w == nil {
		return
	}
	kept := *node
	kept.APIVersion, kept.Kind = "v1", "Node"
	kept.Annotations, kept.ManagedFields, kept.Status.Images = nil, nil, nil
	w.add(node.Name, nodeFile, toJSON(kept))
}

// addSurvey writes what a survey has learned beside the Nodes and the reports.
func (w *archiveWriter) addSurvey(f fleet.Fleet, missing []string) {
	for _, n := range f.Nodes {
		if n.Gap.Exists() || len(n.Pods) > 0 {
			w.add(n.Name, surveyFile, toJSON(nodeSurvey{Gap: n.Gap, Pods: n.Pods}))
		}
	}
	w.write(indexFile, toJSON(dumpIndex{
		Version: dumpVersion, Time: f.Time, RollingOut: f.IsRollingOut, Part: f.IsPart, Unknowns: f.Unknowns, Missing: missing,
	}))
}

func toJSON[T corev1.Node | nodeSurvey | dumpIndex](value T) []byte {
	data, _ := json.MarshalIndent(value, "", "  ") // these types always encode
	return append(data, '\n')
}
