package fleet

import (
	"cmp"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// unknowns returns a finding for each node whose own plugin has not told how it is, and for each pod that may be hurt.
func (k kind) unknowns(now time.Time) []Finding {
	var findings []Finding
	for _, n := range k.nodes {
		findings = append(findings, n.unknownHolders()...)
		if n.hasReport() && !n.Gap.Exists() {
			continue
		}
		gap := cmp.Or(n.Gap, Gap{Cause: "no pod of the plugin was found on this node"})
		message, told := gap.String(), n.describeConditions(now)
		if told != "" {
			message = wording.Sentences(message, told)
		}
		findings = append(findings, Finding{Node: n.Name, Level: Unknown, Message: message, topic: gap.Cause + told})
	}
	return findings
}

// unknownHolders returns a finding if a holder has a problem of its own, and nobody has told whether its pod still runs.
func (n *node) unknownHolders() []Finding {
	const cause = "a pod has a problem, or has already ended. To find out which, you need the right to list pods and resourceclaims in the whole cluster"
	for _, h := range n.report.Holders {
		_, isKnown := n.podsOf(h)
		own := only(h.Problems, func(p report.Problem) bool { return !p.IsAmong(n.report.Problems) })
		if !isKnown && len(own) > 0 {
			return []Finding{{Node: n.Name, Level: Unknown, Message: Gap{Cause: cause, Detail: own[0].Fact}.String(), topic: cause}}
		}
	}
	return nil
}

// describeConditions tells what the Node says of its health, unless a problem does.
func (n *node) describeConditions(now time.Time) string {
	const start = "The Node's condition " + report.Healthy + " is "
	for _, c := range n.Conditions {
		switch {
		case c.Type != report.Healthy:
		case c.isStale(now):
			return start + "out of date, and was " + c.Status + " (" + c.Reason + ")"
		case c.Status != "False":
			return start + c.Status
		}
	}
	return ""
}
