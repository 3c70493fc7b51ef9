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
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

const (
	stateVersion = 1
	stateMiB     = 64
)

// State is the content of a state file. It has what an instance must know after a restart,
// and what explain needs to give the running instance's answer. It is zero if nothing was saved.
//
// Other releases read the same file, also after a rollback. So it only gains fields.
type State struct {
	// Config is the text of the config in force. Embedded tells that this is the embedded default.
	Config   []byte `json:"config"`
	Embedded bool   `json:"embedded,omitempty"`
	// BootID is that of the boot in which the state was saved. It is empty once [State.afterReboot] has been applied.
	BootID string `json:"bootID,omitempty"`
	// Keys is [rdma.Host.Keys] of the last scan.
	Keys   map[string]string `json:"keys,omitempty"`
	Memory pool.Memory       `json:"memory"`

	// The rest is what the instance gave to [pool.Build]. See [pool.Input].
	Readmitted   map[string][]slot.Range `json:"readmitted,omitempty"`
	KubeletStart time.Time               `json:"kubeletStart,omitzero"`
	Unwritten    map[string]string       `json:"unwritten,omitempty"`
	UseCDI       bool                    `json:"useCDI,omitempty"`
	HookDir      string                  `json:"hookDir,omitempty"`
	Unsupported  Unsupported             `json:"lacks,omitzero"`
	APIs         map[config.API]string   `json:"refusals,omitempty"`
}

// stateOf returns what to save after a snapshot was built from an input.
func stateOf(inForce config.Version, in pool.Input, snapshot *pool.Snapshot, unsupported Unsupported) State {
	return State{
		Config:       inForce.Data,
		Embedded:     inForce.Name == config.Embedded,
		BootID:       in.BootID,
		Keys:         in.Host.Keys,
		Memory:       snapshot.Memory,
		Readmitted:   in.Readmitted,
		KubeletStart: in.KubeletStart,
		Unwritten:    in.Unwritten,
		UseCDI:       in.UseCDI,
		HookDir:      in.HookDir,
		Unsupported:  unsupported,
		APIs:         in.APIs,
	}
}

// Input returns the saved part of the input of [pool.Build]. The caller adds the config and what it knows of the node.
func (s State) Input() pool.Input {
	return pool.Input{
		Memory:       s.Memory,
		BootID:       s.BootID,
		Readmitted:   s.Readmitted,
		KubeletStart: s.KubeletStart,
		Unwritten:    s.Unwritten,
		UseCDI:       s.UseCDI,
		HookDir:      s.HookDir,
		NoHookDir:    s.Unsupported.Hook,
		APIs:         s.APIs,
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

// afterReboot returns the part of the state that is still true after a reboot.
func (s State) afterReboot() State {
	return State{Config: s.Config, Embedded: s.Embedded, Memory: s.Memory.AfterReboot()}
}

// An envelope is the outer form of a state file. Its checksum finds damage that leaves the JSON valid.
type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"checksum"`
	State    json.RawMessage `json:"state"`
}

func encodeState(state State) ([]byte, error) {
	content, err := json.Marshal(state)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: stateVersion, Checksum: crc32.ChecksumIEEE(content), State: content})
}

func decodeState(data []byte) (State, error) {
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return State{}, err
	}
	if e.Version != stateVersion {
		return State{}, fmt.Errorf("this release reads state of version %d, not %d", stateVersion, e.Version)
	}
	if e.Checksum != crc32.ChecksumIEEE(e.State) {
		return State{}, errors.New("the checksum is wrong")
	}
	var state State
	if err := json.Unmarshal(e.State, &state); err != nil {
		return State{}, err
	}
	return state, nil
}

// readState reads one state file. An absent file gives the zero state, and no error.
func readState(path string) (State, error) {
	data, err := hostfs.ReadFile(path, stateMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	}
	if err != nil {
		return State{}, err
	}
	state, err := decodeState(data)
	if err != nil {
		return State{}, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

// isSaved is false for the zero state.
func (s State) isSaved() bool { return s.Config != nil }
