package dra

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
)

// patience is how long kubelet may take to connect before that is logged.
const patience = 3 * time.Second

var errNotConnected = errors.New("kubelet is not connected: check that kubelet runs, and that --kubelet-root-dir is the same as kubelet's --root-dir")

// An outage is a time in which the driver should be registered, and is not.
type outage struct {
	journal *journal.Journal
	since   time.Time
}

// note logs the start and the end of each outage, and reports whether there is one.
func (o *outage) note(wanted, registered bool, failure error) bool {
	const subject = "the DRA driver"
	switch {
	case !wanted:
		o.journal.Set()
	case registered && failure == nil:
		o.journal.Set(journal.Entry{Subject: subject, Message: "registered the DRA driver"})
	default:
		o.since = cmp.Or(o.since, time.Now())
		if failure != nil || time.Since(o.since) >= patience {
			const message = "the DRA driver is not registered, and will keep trying"
			e := journal.Failure(slog.LevelWarn, subject, message, cmp.Or(failure, errNotConnected))
			e.Fact = "unregistered" // not the error's text, which names another socket at each try
			e.Ended = ""            // the next registration has its own line
			o.journal.Set(e)
		}
		return true
	}
	o.since = time.Time{}
	return false
}
