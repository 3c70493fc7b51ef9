package pool

// Operators drain the nodes that are to blame. So no config may put the blame on a sound node,
// and no restart or reboot may take it off a broken one. This file has the one rule for that.

// A History tells whether the node has had what a problem is about.
type History int

const (
	// NeverHad tells that there is no sign that it has ever worked on this node.
	NeverHad History = iota
	// Had tells that the node has had it, and has lost it. A sign in the
	// hardware counts too: a dead card's working twin, or the bond of a dead link.
	Had
	// Returning is like Had, but it still has time to come back: a grace period, or the first minutes after a boot.
	Returning
	// Accepted tells that the operator has accepted this fault of the hardware, with SIGHUP.
	Accepted
	// HadVirtual is like Had, for a VF or an SF. Those come and go on purpose.
	HadVirtual
)

// A Blame tells who must act. It chooses the condition of the Node that a problem makes False.
type Blame int

// The blames, with the gravest first.
const (
	BlameNode Blame = iota
	BlameConfig
	BlameNobody
)

// Blame follows from the problem's cause and its history.
func (p Problem) Blame() Blame {
	suspect := p.Cause.Meaning().suspect
	switch {
	case suspect == noSuspect:
		return BlameNobody
	case suspect == theConfig:
		return BlameConfig
	case p.History == Returning || p.History == Accepted:
		return BlameNobody
	case suspect == theNode || p.History == Had:
		return BlameNode
	case p.Spare:
		return BlameNobody
	}
	return BlameConfig
}

// IsInDoubt reports whether the config has the blame only because one node cannot tell which of the two is wrong.
func (p Problem) IsInDoubt() bool {
	return p.Blame() == BlameConfig && p.Cause.Meaning().suspect == eitherOne
}

// IsLoss reports whether something that should work does not, also if that makes no condition False.
// The pods that hold the adapter hear of such a problem, since even a short drop can end a job.
func (p Problem) IsLoss() bool {
	return p.Blame() == BlameNode || p.History == Returning || p.History == HadVirtual
}

// isOnlySpare reports whether a problem has no blame only because no rule needs its device.
func (p Problem) isOnlySpare() bool { return p.Spare && p.History != Had && p.History != Returning }
