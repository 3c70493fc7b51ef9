package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	stateFile    = "state.json"
	stateVersion = 1
)

// State is what an instance must know after a restart, and what explain needs
// to give the running instance's answer. It is zero if nothing was saved.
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
	// APIs has an entry for each API of the binary, which tells why the cluster cannot use it.
	APIs map[config.API]string `json:"refusals,omitempty"`
}

// Input joins the state with the facts of this moment. It is the input of [pool.Build], for the loop and for explain.
func (s State) Input(c *config.Config, host rdma.Host, labels map[string]string, holdings []kubelet.Holding) pool.Input {
	return pool.Input{
		Config: c, Host: host, Labels: labels, Held: kubelet.Held(holdings),
		Memory: s.Memory, APIs: s.APIs, UseCDI: s.UseCDI, Unwritten: s.Unwritten,
	}
}

// ConfigStatus returns the config that was in force when the state was saved.
func (s State) ConfigStatus() config.Status {
	if s.Embedded {
		return config.Status{InForce: config.ParseVersion(config.Embedded, []byte(configs.Default))}
	} else if s.Config == nil {
		return config.Status{}
	}
	return config.Status{InForce: config.ParseVersion("the saved config", s.Config)}
}

// An envelope's checksum finds damage that leaves the JSON valid.
type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"checksum"`
	State    json.RawMessage `json:"state"`
}

func statePath(hostRoot, dir string) string { return filepath.Join(hostRoot, dir, stateFile) }

// ReadState returns the state in a folder of the host. If dir is empty or has no state, that is no error.
func ReadState(hostRoot, dir string) (State, error) {
	if dir == "" {
		return State{}, nil
	}
	data, err := hostfs.ReadFile(statePath(hostRoot, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	state, err := decodeState(data)
	if err != nil {
		return State{}, fmt.Errorf("%s: %w", statePath(hostRoot, dir), err)
	}
	return state, nil
}

func decodeState(data []byte) (state State, err error) {
	var e envelope
	switch err := json.Unmarshal(data, &e); {
	case err != nil:
		return state, err
	case e.Version != stateVersion:
		return state, fmt.Errorf("this release reads state of version %d, not %d", stateVersion, e.Version)
	case e.Checksum != crc32.ChecksumIEEE(e.State):
		return state, errors.New("the checksum is wrong")
	}
	err = json.Unmarshal(e.State, &state)
	return state, err
}

// A store writes the state.
type store struct{ file hostfs.File }

// newStore returns the store in a folder of the host.
func newStore(hostRoot, dir string) *store {
	hostfs.RemoveDrafts(filepath.Join(hostRoot, dir), stateFile)
	return &store{hostfs.File{Path: statePath(hostRoot, dir)}}
}

// write replaces the state in one step, if it has changed. It does not sync the
// disk, since a reboot is meant to clear the folder.
func (s *store) write(state State) error {
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{stateVersion, crc32.ChecksumIEEE(content), content})
	if err != nil {
		return err
	}
	return s.file.Write(data, "")
}
