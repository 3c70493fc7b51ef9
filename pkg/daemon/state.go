package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

const (
	stateVersion = 1
	stateMiB     = 64
)

// State is what an instance must know after a restart, and what explain needs
// to give the running instance's answer. It is zero if nothing was saved.
type State struct {
	// Config is the text of the config in force, and Embedded tells that it is the embedded default.
	Config   []byte `json:"config"`
	Embedded bool   `json:"embedded,omitempty"`
	// BootID is that of the boot to which all but the config and the counts of adapters belongs.
	BootID string `json:"bootID,omitempty"`
	// Keys are those of the last scan.
	Keys   map[string]string `json:"keys,omitempty"`
	Memory pool.Memory       `json:"memory"`
	// Readmitted holds the slots that pods held when kubelet started at KubeletStart, while that was recent.
	Readmitted   map[string][]slot.Range `json:"readmitted,omitempty"`
	KubeletStart time.Time               `json:"kubeletStart,omitzero"`
	// Unwritten tells, by resource, why a CDI spec could not be written.
	Unwritten map[string]string `json:"unwritten,omitempty"`
	UseCDI    bool              `json:"useCDI,omitempty"`
	Lacks     Lacks             `json:"lacks,omitzero"`
	// APIs has an entry for each API of the binary, which tells why the cluster cannot use it.
	APIs map[config.API]string `json:"refusals,omitempty"`
}

// Input joins the state with the facts of this moment. It is the input of [pool.Build], for the loop and for explain.
func (s State) Input(c *config.Config, host rdma.Host, labels map[string]string, holdings []kubelet.Holding) pool.Input {
	return pool.Input{
		Config: c, Host: host, Labels: labels, Held: kubelet.Held(holdings),
		Readmitted: s.Readmitted, KubeletStart: s.KubeletStart, BootID: s.BootID,
		Memory: s.Memory, APIs: s.APIs, UseCDI: s.UseCDI, LacksHookDir: s.Lacks.HookDir, Unwritten: s.Unwritten,
	}
}

// InForce returns the config that was in force when the state was saved, with each pool that was served then.
func (s State) InForce() config.Status {
	if s.Config == nil {
		return config.Status{}
	}
	name := "the saved config"
	if s.Embedded {
		name = config.Embedded
	}
	return config.Status{InForce: config.Restore(name, s.Config, s.Memory.Served)}
}

// An envelope's checksum finds damage that leaves the JSON valid.
type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"checksum"`
	State    json.RawMessage `json:"state"`
}

// readState returns the state in the first of these files that exists, or zero.
func readState(paths ...string) (State, error) {
	for _, path := range paths {
		data, err := hostfs.ReadFile(path, stateMiB)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return State{}, err
		}
		state, err := decodeState(data)
		if err != nil {
			return State{}, fmt.Errorf("%s: %w", path, err)
		}
		return state, nil
	}
	return State{}, nil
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

// writeTo replaces a file with the state in one step, if that has changed.
func (s State) writeTo(file *hostfs.File) error {
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{stateVersion, crc32.ChecksumIEEE(content), content})
	if err != nil {
		return err
	}
	return file.Write(data, "")
}
