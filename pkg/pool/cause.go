package pool

// A Cause is a kind of problem. The values appear in metrics and in JSON.
type Cause string

// The causes for a device.
const (
	// Lost is a member that is gone from the host.
	Lost Cause = "lost"
	// Left is a member that is still on the host, and no longer matches the selectors.
	Left Cause = "left"
	// Withheld is a device that matches, and cannot be given to a pod.
	Withheld Cause = "withheld"
	// Pending is a new device that still has time to answer.
	Pending Cause = "pending"
	// Unnamed is a new device that still has time to get an interface which excludes it.
	Unnamed Cause = "unnamed"
	// AwaitingRoute is a device that may be the uplink, on a host that still has time to get its default route.
	AwaitingRoute Cause = "awaiting_route"
	NotAnswering  Cause = "not_answering"
	Down          Cause = "down"
	Slow          Cause = "slow"
	Flapping      Cause = "flapping"
	NoDriver      Cause = "no_driver"
	// Dead is a card on the bus that should be a member, and has no RDMA device.
	Dead Cause = "dead"
	// NarrowPCIe and BondDegraded are members that work, and carry less than they should.
	NarrowPCIe   Cause = "narrow_pcie"
	BondDegraded Cause = "bond_degraded"
	// Renumbered is a member whose parent link has a new address, so that new pods get addresses from another block.
	Renumbered Cause = "renumbered"
)

// The causes for a pool. The last three are only for a pool in [Snapshot.Absent].
const (
	NotScanned    Cause = "not_scanned"
	Exclusive     Cause = "exclusive_mode"
	NoDevices     Cause = "no_devices"
	NoMembers     Cause = "no_members"
	NoSlots       Cause = "no_slots"
	TooFewDevices Cause = "too_few_devices"
	TooManySlots  Cause = "too_many_slots"
	TooLong       Cause = "variable_too_long"
	NoCDISpec     Cause = "no_cdi_spec"
	NoHookDir     Cause = "no_hook_dir"
	NoDRA         Cause = "no_dra"
	Retired       Cause = "retired"
	NoLabels      Cause = "no_labels"
	OtherNodes    Cause = "other_nodes"
	FaultyEntry   Cause = "faulty_entry"
)

// The causes of a pool's other problems, which take no slot away by themselves.
const (
	// Missing tells that the same selectors found more adapters before the reboot.
	Missing Cause = "missing"
	// Unmet tells that the config expects adapters of which the node shows no sign.
	Unmet Cause = "unmet"
	// Emptied tells that an edit has taken the pool's last healthy slot.
	Emptied Cause = "emptied"
	// UplinkKept tells that withholdUplink is not applied, since it would empty a pool that was served before an upgrade.
	UplinkKept Cause = "uplink_kept"
)

// ShortGrant is the problem of a pod that got fewer adapters than it asked for.
const ShortGrant Cause = "short_grant"

// The causes for the whole plugin.
const (
	ScanFailed    Cause = "scan_failed"
	ConfigRefused Cause = "config_refused"
	ConfigFault   Cause = "config_fault"
	NoAPIServer   Cause = "no_api_server"
	NotServing    Cause = "not_serving"
)

// A Meaning tells what follows from a cause.
type Meaning struct {
	// Reason names the problem in the Node's condition and in Events. Without a reason, the problem does not show there.
	Reason string
	// OfConfig tells that the config is at fault, and not the node. It chooses the condition.
	OfConfig bool
	// ByRule tells that an edit of the pool can cause the problem on a sound node.
	ByRule bool
	// Normal tells that nothing is at fault.
	Normal bool
	// Transient tells that the problem is normal for a moment, as during a restart of kubelet.
	Transient bool
	// Grace tells that a device stays usable for the grace period of the health rule.
	Grace bool
	// Blocks keeps a new instance from taking over, since the old one may serve more.
	Blocks bool
	// NoGrant refuses even a pod that was admitted or scheduled before the problem began.
	NoGrant bool
	// Repeats tells that the state of a port, or a verdict, already shows the problem. So it needs no line of its own.
	Repeats bool
}

var meanings = map[Cause]Meaning{
	Lost:          {Reason: "AdapterLost"},
	Left:          {Reason: "AdapterLeftPool", ByRule: true},
	Withheld:      {Reason: "AdapterWithheld", ByRule: true, Transient: true, Repeats: true}, // files come after their device
	Pending:       {Normal: true, Grace: true, Repeats: true},
	Unnamed:       {Normal: true, Blocks: true},
	AwaitingRoute: {Normal: true, Blocks: true, Repeats: true},
	NotAnswering:  {Reason: "AdapterNotAnswering", Grace: true, Repeats: true},
	Down:          {Reason: "LinkDown", Grace: true, Repeats: true},
	Slow:          {Reason: "LinkSlow", ByRule: true},
	Flapping:      {Reason: "LinkFlapping", ByRule: true},
	NoDriver:      {Reason: "RDMADriverMissing", ByRule: true, Transient: true},

	Dead:         {Reason: "AdapterDead", Transient: true}, // a driver takes a moment to load
	NarrowPCIe:   {Reason: "PCIeLinkSlow"},
	BondDegraded: {Reason: "BondLinkDown"},
	Renumbered:   {Reason: "AddressChanged"},

	Missing: {Reason: "AdapterMissing", Transient: true},
	Unmet:   {Reason: "TooFewAdapters", OfConfig: true, Transient: true},
	Emptied: {Reason: "PoolHasNoSlots", OfConfig: true},

	UplinkKept: {Reason: "ConfigRefused", OfConfig: true, Blocks: true},

	ShortGrant: {Reason: "AdapterMissing"},

	NotScanned:    {Blocks: true, NoGrant: true},
	Exclusive:     {Reason: "ExclusiveMode"},
	NoDevices:     {Normal: true},
	NoMembers:     {},
	NoSlots:       {},
	TooFewDevices: {},
	TooManySlots:  {Reason: "PoolRefused", OfConfig: true, Blocks: true},
	TooLong:       {Reason: "PoolRefused", OfConfig: true, Blocks: true, NoGrant: true},
	NoCDISpec:     {Reason: "CDISpecNotWritten", Blocks: true, NoGrant: true},
	NoHookDir:     {Reason: "PoolRefused", OfConfig: true, Blocks: true, NoGrant: true},
	NoDRA:         {Reason: "DRANotAvailable", OfConfig: true, NoGrant: true},
	Retired:       {Normal: true, NoGrant: true},
	NoLabels:      {Reason: "NotServing", Transient: true, Blocks: true},
	OtherNodes:    {Normal: true},
	FaultyEntry:   {OfConfig: true, Blocks: true},

	ScanFailed:    {Reason: "ScanFailed", Blocks: true},
	ConfigRefused: {Reason: "ConfigRefused", OfConfig: true, Blocks: true},
	ConfigFault:   {Reason: "ConfigFault", OfConfig: true, Blocks: true},
	NoAPIServer:   {Reason: "NotServing", Transient: true, Blocks: true},
	NotServing:    {Reason: "NotServing", Transient: true},
}

// Meaning returns the cause's row in the table of all causes.
func (c Cause) Meaning() Meaning { return meanings[c] }
