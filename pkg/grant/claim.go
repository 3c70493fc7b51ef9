package grant

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A ClaimID stands for a ResourceClaim's UID in the names of files, of CDI devices and of variables.
// Runtimes cache CDI names, so no two claims may have the same ID.
type ClaimID string

// ClaimIDOf returns the ID of the claim with this UID.
func ClaimIDOf(uid string) ClaimID { return ClaimID(hash(uid, 8)) }

// Name returns the qualified CDI name of one part of the claim's spec.
// After the kind it starts with a letter, since a digit there would need a newer version of CDI.
func (id ClaimID) Name(part string) string { return ClaimKind + "=c" + string(id) + "-" + part }

var claimName = regexp.MustCompile(`^` + ClaimKind + `=c([0-9a-f]{16})-(\w+)$`)

// ParseClaimName is the inverse of [ClaimID.Name]. It reports false for a name of another kind.
func ParseClaimName(name string) (id ClaimID, part string, ok bool) {
	match := claimName.FindStringSubmatch(name)
	if match == nil {
		return "", "", false
	}
	return ClaimID(match[1]), match[2], true
}

// requestTag stands before the pool in the names of those variables that belong to one request alone.
func (id ClaimID) requestTag(request int) string {
	return "CLAIM_" + strings.ToUpper(string(id)) + "_" + strconv.Itoa(request) + "_"
}

// A Claim records what a ResourceClaim was granted.
type Claim struct {
	ID ClaimID `json:"-"`
	// Requests has a share for each device that a request was allocated. Both are in the order of the allocation.
	Requests [][]Share `json:"requests"`
	// IsRebuilt tells that the claim was stored without a record, and that this one was worked out from its variables.
	// The variables do not show the hook's names, so the pod may hold other names than the record has.
	IsRebuilt bool `json:"rebuilt,omitempty"`
}

// A Share is one device of a claim: one adapter, or all adapters of a pool. It has one CDI name for its device files.
type Share struct {
	Record
	// Templates are the pool's variables at the time of the grant, with their placeholders.
	Templates map[string]string `json:"templates"`
}

// Shares returns those of all requests.
func (c Claim) Shares() []Share { return slices.Concat(c.Requests...) }

// CDINamesOf returns the names that kubelet gets for the nth share of a request.
//
// The first name gives the request's variables. kubelet shows a device in the pod's status by
// its first name, and Kubernetes 1.35 refuses a name twice. So each share has a name of its own.
func (c Claim) CDINamesOf(request, n int) []string {
	share := c.Requests[request][n]
	names := slices.Concat([]string{c.ID.Name(partOf(request, n))}, share.DeviceNames)
	for _, hook := range share.HookNames {
		// A runtime may call the hook once for each time that a name is listed.
		isListed := slices.ContainsFunc(c.Requests[request][:n], func(earlier Share) bool {
			return slices.Contains(earlier.HookNames, hook)
		})
		if !isListed {
			names = append(names, hook)
		}
	}
	return names
}

// WholeName returns the CDI name that gives the variables of all requests together.
// It reports false for a claim with one request, which needs no such name.
func (c Claim) WholeName() (string, bool) { return c.ID.Name(wholePart), len(c.Requests) > 1 }
