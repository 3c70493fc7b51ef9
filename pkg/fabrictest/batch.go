package fabrictest

// A batch is a set of transfers that run at the same time. No port is in two of them.
type batch struct {
	limit     int
	transfers []*Transfer
	isBooked  map[*End]bool
}

func newBatch(limit int) *batch { return &batch{limit: limit, isBooked: map[*End]bool{}} }

// canTake reports whether a port is still free, and the batch has room.
func (b *batch) canTake(end *End) bool { return len(b.transfers) < b.limit && !b.isBooked[end] }

// book adds a transfer if that is possible now.
func (b *batch) book(p path) (isBooked bool) {
	if !p.crossesTheFabric() || !b.canTake(p.from) || !b.canTake(p.to) {
		return false
	}
	b.isBooked[p.from], b.isBooked[p.to] = true, true
	b.transfers = append(b.transfers, &Transfer{From: p.from, To: p.to})
	return true
}

// crossesTheFabric is false within one node, where the data may never reach a wire.
func (p path) crossesTheFabric() bool { return p.from.Node != p.to.Node }
