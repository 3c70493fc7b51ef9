package fabrictest

import "testing"

func TestATransferHasTheResultOfTheEndThatKnowsTheCause(t *testing.T) {
	var (
		good        = Measurement{Gbps: 1}
		noAnswer    = Measurement{Failure: "no answer"}
		unreachable = Measurement{Failure: "unreachable"}
		peerGone    = Measurement{Untested: PeerHasEnded}
		killed      = Measurement{Untested: "killed"}
		noGreeting  = Measurement{Untested: "no greeting"}
	)
	for _, c := range []struct{ sender, receiver, want Measurement }{
		{sender: good, receiver: killed, want: good},
		{sender: noAnswer, receiver: peerGone, want: noAnswer},
		{sender: noAnswer, receiver: unreachable, want: noAnswer},
		{sender: noAnswer, receiver: killed, want: killed},
		{sender: peerGone, receiver: unreachable, want: unreachable},
		{sender: peerGone, receiver: good, want: peerGone},
		{sender: noGreeting, receiver: killed, want: noGreeting},
	} {
		if got := Combine(c.sender, c.receiver); got != c.want {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}
