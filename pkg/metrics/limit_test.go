package metrics

import (
	"net"
	"net/http"
	"slices"
	"testing"
)

// A closable is a connection that only records whether it was closed.
type closable struct {
	net.Conn
	isClosed bool
}

func (c *closable) Close() error {
	c.isClosed = true
	return nil
}

func TestNewConnectionTakesThePlaceOfTheOldestIdleOne(t *testing.T) {
	for name, c := range map[string]struct {
		// all is the state of each connection when the limit is reached. Then the fifth changes to its own.
		all, fifth http.ConnState
		wantClosed []int
	}{
		"all are idle":   {all: http.StateIdle, fifth: http.StateIdle, wantClosed: []int{0}},
		"all are active": {all: http.StateActive, fifth: http.StateActive, wantClosed: []int{0}},
		"one is idle":    {all: http.StateActive, fifth: http.StateIdle, wantClosed: []int{4}},
		"one has ended":  {all: http.StateActive, fifth: http.StateClosed},
	} {
		t.Run(name, func(t *testing.T) {
			var limit connectionLimit
			connections := make([]closable, maxConnections+1)
			for i := range maxConnections {
				limit.track(&connections[i], http.StateNew)
				limit.track(&connections[i], c.all)
			}
			limit.track(&connections[4], c.fifth)
			limit.track(&connections[maxConnections], http.StateNew)

			var closed []int
			for i, conn := range connections {
				if conn.isClosed {
					closed = append(closed, i)
				}
			}
			if !slices.Equal(closed, c.wantClosed) {
				t.Errorf("closed %v, want %v", closed, c.wantClosed)
			}
		})
	}
}
