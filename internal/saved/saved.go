// Package saved keeps what an instance must know after a restart, and what
// explain needs to give the running instance's answer.
package saved

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/ownedfile"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/regular"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

const (
	fileName = "state.json"
	version  = 1
)

// State is zero if nothing was saved.
type State struct {
	// Config is the text of the config in force, and Embedded tells that it is the embedded default.
	Config   []byte `json:"config"`
	Embedded bool   `json:"embedded,omitempty"`
	// Keys are those of the last scan.
	Keys   map[string]string `json:"keys,omitempty"`
	Memory pool.Memory       `json:"memory"`
	// Unwritten tells, by resource, why a CDI spec could not be written.
	Unwritten map[string]string `json:"unwritten,omitempty"`
	UseCDI    bool              `json:"useCDI,omitempty"`
	// Refusals tells why the cluster cannot use an API.
	Refusals map[config.API]string `json:"refusals,omitempty"`
}

// An envelope's checksum finds damage that leaves the JSON valid.
type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"checksum"`
	State    json.RawMessage `json:"state"`
}

func path(hostRoot, dir string) string { return filepath.Join(hostRoot, dir, fileName) }

// Read returns the state in a folder of the host. If dir is empty or has no state, that is no error.
func Read(hostRoot, dir string) (State, error) {
	if dir == "" {
		return State{}, nil
	}
	data, err := regular.ReadFile(path(hostRoot, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	state, err := decode(data)
	if err != nil {
		return State{}, fmt.Errorf("%s: %w", path(hostRoot, dir), err)
	}
	return state, nil
}

func decode(data []byte) (state State, err error) {
	var e envelope
	switch err := json.Unmarshal(data, &e); {
	case err != nil:
		return state, err
	case e.Version != version:
		return state, fmt.Errorf("this release reads state of version %d, not %d", version, e.Version)
	case e.Checksum != crc32.ChecksumIEEE(e.State):
		return state, errors.New("the checksum is wrong")
	}
	return state, json.Unmarshal(e.State, &state)
}

// A Store writes the state. During an upgrade only the newer instance's Store does.
type Store struct{ file ownedfile.File }

// NewStore returns the store in a folder of the host.
func NewStore(hostRoot, dir string) *Store {
	ownedfile.RemoveDrafts(filepath.Join(hostRoot, dir), fileName)
	return &Store{ownedfile.File{Path: path(hostRoot, dir)}}
}

// Write replaces the state in one step, if it has changed. It does not sync the
// disk, since a reboot is meant to clear the folder.
func (s *Store) Write(state State) error {
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{version, crc32.ChecksumIEEE(content), content})
	if err != nil {
		return err
	}
	return s.file.Write(data, nil)
}

// Yielded reports whether a newer instance is running.
func (s *Store) Yielded() bool { return s.file.Yielded() }

// Close leaves the state to another instance.
func (s *Store) Close() { s.file.Close() }
