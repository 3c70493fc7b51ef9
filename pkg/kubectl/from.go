package kubectl

// This file reads a dump for "status --from". It never unpacks an archive, so the paths in one can do no harm.

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

var reportFile = regexp.MustCompile(`^` + reportStem + `(-\d+)?\.json$`)

// A dumpReader collects the files of a dump, which can come in any order.
type dumpReader struct {
	filter   nodeFilter
	selector labels.Selector
	index    dumpIndex
	// nodesPath is that of the folder "nodes", once a file in it has come.
	nodesPath string
	nodes     map[string]*dumpedNode
}

// A dumpedNode is what the files of one node have told.
type dumpedNode struct {
	// object is zero without a node.json.
	object                fleet.Node
	hasObject, isSelected bool
	survey                nodeSurvey
	// reports is keyed by the name of the file. readGap tells why a file could not be read.
	reports map[string]report.Explanation
	readGap fleet.Gap
}

// readDump reads an archive, or a folder with the same files.
func readDump(ctx context.Context, name string, filter nodeFilter) (fleet.Fleet, error) {
	selector, err := filter.parseSelector()
	if err != nil {
		return fleet.Fleet{}, err
	}
	info, err := os.Stat(name)
	if err != nil {
		return fleet.Fleet{}, err
	}
	r := &dumpReader{filter: filter, selector: selector, nodes: map[string]*dumpedNode{}}
	read := r.readArchive
	if info.IsDir() {
		read = r.readFolder
	}
	if err := read(ctx, name); err != nil {
		return fleet.Fleet{}, fmt.Errorf("%s: %w", name, err)
	}
	if len(r.nodes) == 0 && r.index.Version == 0 {
		return fleet.Fleet{}, fmt.Errorf("%s has no file nodes/NAME/explain.json", name)
	}
	f := r.fleet()
	return f, filter.check(f.Nodes)
}

func (r *dumpReader) readArchive(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf(`it is neither a folder nor a tar.gz of "dump": %w`, err)
	}
	files := tar.NewReader(unzipped)
	for ctx.Err() == nil {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the archive is damaged: %w", err)
		}
		if err := r.add(header.Name, func() ([]byte, error) { return readLimited(files) }); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// readFolder follows links. It also takes the folder "nodes" itself.
func (r *dumpReader) readFolder(ctx context.Context, dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if filepath.Base(absolute) == nodesDir {
		absolute = filepath.Dir(absolute)
	}
	dump := os.DirFS(absolute)
	// These patterns are valid, and Glob has no other error.
	index, _ := fs.Glob(dump, indexFile)
	folders, _ := fs.Glob(dump, nodesDir+"/*")
	files, _ := fs.Glob(dump, nodesDir+"/*/*")
	for _, folder := range folders {
		info, err := fs.Stat(dump, folder)
		if err != nil || info.IsDir() { // a folder that is empty, or that cannot be read, is still a node
			r.node(path.Base(folder))
		}
	}
	for _, name := range slices.Concat(index, files) {
		err := r.add(name, func() ([]byte, error) { return readFile(dump, name) })
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func readFile(folder fs.FS, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readLimited(file)
}

func readLimited(file io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, fileMiB<<20+1))
	if len(data) > fileMiB<<20 {
		return nil, errTooLarge
	}
	return data, err
}

// add takes in one file. It calls read only for a file that it needs. A damaged file of a node makes only that node unknown.
func (r *dumpReader) add(name string, read func() ([]byte, error)) error {
	dir, file := path.Split(name) // the name of a folder in an archive ends with a slash, so its file is empty
	dir = path.Clean(dir)
	parent := path.Dir(dir)
	if path.Base(parent) != nodesDir {
		if file == indexFile {
			return r.addIndex(read)
		}
		return nil
	}
	if r.nodesPath != "" && r.nodesPath != parent {
		return fmt.Errorf("it has two dumps, %s and %s: unpack it, and give one of them", wording.Quote(r.nodesPath), wording.Quote(parent))
	}
	r.nodesPath = parent

	n := r.node(path.Base(dir))
	var err error
	switch {
	case reportFile.MatchString(file):
		err = n.addReport(file, read)
	case file == surveyFile:
		n.survey, err = decode[nodeSurvey](read)
	case file == nodeFile:
		var object corev1.Node
		object, err = decode[corev1.Node](read)
		n.object, n.isSelected = r.filter.describe(&object), r.selector.Matches(labels.Set(object.Labels))
		n.hasObject = err == nil
	}
	if err != nil {
		n.readGap = fleet.Gap{Cause: "its " + file + " cannot be read", Detail: err.Error()}
	}
	return nil
}

func (r *dumpReader) addIndex(read func() ([]byte, error)) (err error) {
	r.index, err = decode[dumpIndex](read)
	if err != nil {
		return fmt.Errorf("%s: %w", indexFile, err)
	}
	if r.index.Version > dumpVersion {
		return errors.New("the dump is newer than this program: update kubectl-rdma")
	}
	return nil
}

func decode[T corev1.Node | nodeSurvey | dumpIndex](read func() ([]byte, error)) (value T, err error) {
	data, err := read()
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(config.Text(data), &value)
	return value, err
}

// node returns the node with this folder.
func (r *dumpReader) node(folder string) *dumpedNode {
	name, err := url.QueryUnescape(folder)
	if err != nil {
		name = folder
	}
	if r.nodes[name] == nil {
		r.nodes[name] = &dumpedNode{isSelected: r.selector.Matches(labels.Set{}), reports: map[string]report.Explanation{}}
	}
	return r.nodes[name]
}

func (n *dumpedNode) addReport(file string, read func() ([]byte, error)) error {
	data, err := read()
	if err != nil {
		return err
	}
	explanation, gap := parseReport(data)
	if gap.Exists() {
		n.readGap = gap
	} else {
		n.reports[file] = fleet.Essentials(explanation)
	}
	return nil
}

func (r *dumpReader) fleet() fleet.Fleet {
	f := fleet.Fleet{
		Time:         r.index.Time,
		IsRollingOut: r.index.RollingOut,
		IsPart:       r.index.Part || r.filter.selector != "",
		Unknowns:     r.index.Unknowns,
	}
	// The shorter name comes first: explain.json, explain-2.json, explain-10.json.
	byNumber := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	for name, dumped := range r.nodes {
		n := dumped.object
		n.Name, n.Pods, n.Gap = name, dumped.survey.Pods, cmp.Or(dumped.readGap, dumped.survey.Gap)
		for _, file := range slices.SortedFunc(maps.Keys(dumped.reports), byNumber) {
			n.Reports = append(n.Reports, dumped.reports[file])
		}
		if len(n.Reports) == 0 && !dumped.hasObject {
			n.Gap = cmp.Or(n.Gap, fleet.Gap{Cause: "its folder has no explain.json"})
		}
		if dumped.isSelected {
			f.Nodes = append(f.Nodes, n)
		}
	}
	return f
}
