package fleet

import "slices"

// statusVersion is that of the JSON form of a [Status]. A release may add fields and keep the version.
const statusVersion = 1

// A Status is the result of a comparison. Its JSON form is public, and its lists are never null.
type Status struct {
	Version int    `json:"version"`
	Pools   []Pool `json:"pools"`
	// Kinds start with the one that has the most nodes.
	Kinds []Kind `json:"kinds"`
	// Findings start with the most important one.
	Findings []Finding `json:"findings"`
	// Notes tell what was not compared, and what is odd without being a finding. They change no exit code.
	Notes []string `json:"notes"`
}

// A Pool is one resource on all nodes.
type Pool struct {
	Resource string `json:"resource"`
	// Nodes counts those that should have the pool, and Serving those on which it takes pods.
	Nodes   int `json:"nodes"`
	Serving int `json:"serving"`
	// WithoutReport counts those of the Nodes that have given no report.
	WithoutReport int `json:"withoutReport"`
	// WorkingAdapters have an ACTIVE port. ExpectedAdapters also has those that a node
	// has lost, or that others of its kind have. Both leave out the nodes without a report.
	WorkingAdapters  int `json:"workingAdapters"`
	ExpectedAdapters int `json:"expectedAdapters"`
}

// A Kind is a group of nodes that should be alike.
type Kind struct {
	Name  string   `json:"name"`
	Nodes []string `json:"nodes"`
	// Adapters is the most common number of adapters on a node. It is nil if no node has a report.
	Adapters *int `json:"adapters,omitempty"`
}

// A Level tells how grave a finding is.
type Level string

// The levels.
const (
	Problem Level = "problem"
	// Differs is for a value that most other nodes of the kind do not have. The operator may want it that way.
	Differs Level = "differs"
	Unknown Level = "unknown"
)

// A Finding is one fact about one node. It can cover several of the node's adapters.
type Finding struct {
	// Node is empty for a finding that concerns the whole cluster.
	Node  string `json:"node,omitempty"`
	Level Level  `json:"level"`
	// Reason is that of a problem, as in the Node's conditions, or names the value that differs.
	Reason string `json:"reason,omitempty"`
	// Condition is the Node's condition that a problem makes False, if there is one.
	Condition string   `json:"condition,omitempty"`
	Message   string   `json:"message"`
	Devices   []string `json:"devices,omitempty"`
	// Pods hold those devices. UnnamedHolders counts further holders, whose pods may have ended.
	Pods           []string `json:"pods,omitempty"`
	UnnamedHolders int      `json:"unnamedHolders,omitempty"`

	// topic is the same for the findings that the text can fold into one line.
	topic string
	// order sorts the differences. The gravest has the lowest.
	order int
}

// Has reports whether there is a finding of this level.
func (s Status) Has(level Level) bool {
	return slices.ContainsFunc(s.Findings, func(f Finding) bool { return f.Level == level })
}
