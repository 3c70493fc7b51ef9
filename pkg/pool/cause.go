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
	// Pending is a device of which too little is known yet, since its firmware or netlink still has to answer.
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
	// Renumbered is a member whose parent link has changed its address or its gateway under running pods.
	Renumbered Cause = "renumbered"
	// HookFailed tells that the hook has stopped a container lately. It can also be the problem of a pool.
	HookFailed Cause = "hook_failed"
	// InterfaceLost is a member whose parent link was made again, which took their interface from the pods that ran then.
	InterfaceLost Cause = "interface_lost"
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
	// NoAPIServer tells that the API server is away, or refuses the plugin. NotServing tells the same of kubelet.
	NoAPIServer Cause = "no_api_server"
	NotServing  Cause = "not_serving"
)

// A suspect tells who can be to blame for a cause. See [Problem.Blame].
type suspect int

const (
	noSuspect suspect = iota
	// theNode is for what the hardware itself shows, and for a failure that no config can cause.
	theNode
	// theConfig is for what a key, a flag or the rights of the plugin cause, on each node alike.
	theConfig
	// eitherOne is for an expectation that is not met. The node is to blame only if it has met that expectation before.
	eitherOne
)

// A Meaning tells what follows from a cause.
type Meaning struct {
	// Reason names the problem in the Node's conditions and in Events. Each cause with a suspect has one.
	Reason  string
	suspect suspect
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
	Lost:          {Reason: "AdapterLost", suspect: eitherOne},
	Left:          {Reason: "AdapterLeftPool", suspect: eitherOne},
	Withheld:      {Reason: "AdapterWithheld", suspect: eitherOne, Transient: true, Repeats: true}, // files come after their device
	Pending:       {Normal: true, Grace: true, Blocks: true, Repeats: true},
	Unnamed:       {Normal: true, Blocks: true},
	AwaitingRoute: {Normal: true, Blocks: true, Repeats: true},
	NotAnswering:  {Reason: "AdapterNotAnswering", suspect: theNode, Grace: true, Repeats: true},
	Down:          {Reason: "LinkDown", suspect: eitherOne, Grace: true, Repeats: true},
	Slow:          {Reason: "LinkSlow", suspect: eitherOne},
	Flapping:      {Reason: "LinkFlapping", suspect: eitherOne},
	NoDriver:      {Reason: "RDMADriverMissing", suspect: eitherOne, Transient: true},

	Dead:         {Reason: "AdapterDead", suspect: eitherOne, Transient: true}, // a driver takes a moment to load
	NarrowPCIe:   {Reason: "PCIeLinkSlow", suspect: theNode},
	BondDegraded: {Reason: "BondLinkDown", suspect: theNode},
	Renumbered:   {Reason: "AddressChanged", suspect: theNode},

	HookFailed: {Reason: "HookFailed", suspect: eitherOne, Repeats: true},
	// The node works for new pods, and cannot tell whether a restart has mended the older ones.
	InterfaceLost: {Reason: "InterfaceLost"},

	Missing: {Reason: "AdapterMissing", suspect: eitherOne, Transient: true},
	Unmet:   {Reason: "TooFewAdapters", suspect: theConfig, Transient: true},
	Emptied: {Reason: "PoolHasNoSlots", suspect: theConfig},

	UplinkKept: {Reason: "ConfigRefused", suspect: theConfig, Blocks: true},

	ShortGrant: {Reason: "AdapterMissing", suspect: theNode},

	NotScanned:    {Blocks: true, NoGrant: true},
	Exclusive:     {Reason: "ExclusiveMode", suspect: eitherOne},
	NoDevices:     {Normal: true},
	NoMembers:     {},
	NoSlots:       {},
	TooFewDevices: {},
	TooManySlots:  {Reason: "PoolRefused", suspect: theConfig, Blocks: true},
	TooLong:       {Reason: "PoolRefused", suspect: theConfig, Blocks: true, NoGrant: true},
	NoCDISpec:     {Reason: "CDISpecNotWritten", suspect: eitherOne, Blocks: true, NoGrant: true},
	NoHookDir:     {Reason: "PoolRefused", suspect: theConfig, Blocks: true, NoGrant: true},
	NoDRA:         {Reason: "DRANotAvailable", suspect: theConfig, NoGrant: true},
	Retired:       {Normal: true, NoGrant: true},
	NoLabels:      {Reason: "NotServing", suspect: theConfig, Transient: true, Blocks: true},
	OtherNodes:    {Normal: true},
	FaultyEntry:   {Blocks: true},

	ScanFailed:    {Reason: "ScanFailed", suspect: theNode, Blocks: true},
	ConfigRefused: {Reason: "ConfigRefused", suspect: theConfig, Blocks: true},
	ConfigFault:   {Reason: "ConfigFault", suspect: theConfig, Blocks: true},
	NoAPIServer:   {Reason: "NotServing", suspect: theConfig, Transient: true, Blocks: true},
	NotServing:    {Reason: "NotServing", suspect: eitherOne, Transient: true},
}

// Meaning returns the cause's row in the table of all causes.
func (c Cause) Meaning() Meaning { return meanings[c] }
