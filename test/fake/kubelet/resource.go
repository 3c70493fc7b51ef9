package kubelet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
)

const callTimeout = 10 * time.Second

// State is what kubelet knows of a resource.
type State struct {
	// Live tells that the newest client is connected, and has sent a list.
	Live   bool
	Route  deviceplugin.Route
	Socket string
	// Prefers and Guards tell that the plugin wants GetPreferredAllocation and PreStartContainer.
	Prefers, Guards bool
	// Devices is the last list from any stream.
	Devices []*v1beta1.Device
	// Streams and Lists count from the Kubelet's first start.
	Streams, Lists int
	// ListedAt is when the last list came.
	ListedAt time.Time
	// Downtime sums the gaps between a lost client and the next list.
	Downtime time.Duration
}

// Healthy returns the IDs that a pod can get.
func (s State) Healthy() []string {
	var ids []string
	for _, d := range s.Devices {
		if s.Live && d.GetHealth() == v1beta1.Healthy {
			ids = append(ids, d.GetID())
		}
	}
	return ids
}

type resource struct {
	State
	// conn takes calls. newest is the one that gets dropped: kubelet notes it before it connects.
	conn, newest *grpc.ClientConn
	// streams holds the open ones by socket, if they are keyed by path.
	streams map[string]*grpc.ClientConn
	lostAt  time.Time
	held    []string
}

// State returns what kubelet knows of a resource now.
func (k *Kubelet) State(name string) State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.resource(name).State
}

func (k *Kubelet) resource(name string) *resource {
	if k.resources == nil {
		k.resources = map[string]*resource{}
	}
	if k.resources[name] == nil {
		k.resources[name] = &resource{streams: map[string]*grpc.ClientConn{}}
	}
	return k.resources[name]
}

func (k *Kubelet) connect(running context.Context, name, socket string, route deviceplugin.Route) (err error) {
	k.update(func() {
		if k.refusals > 0 {
			k.refusals, err = k.refusals-1, errors.New("refused as the test asked")
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-time.After(k.ConnectDelay):
	case <-running.Done():
		return running.Err()
	}
	conn, err := kubelet.GRPC(socket)
	must(err)
	k.update(func() { k.resource(name).newest = conn })
	options, err := v1beta1.NewDevicePluginClient(conn).GetDevicePluginOptions(running, &v1beta1.Empty{})
	if err != nil {
		k.update(func() {
			if r := k.resource(name); r.newest == conn {
				r.newest = r.conn
			}
		})
		return errors.Join(err, conn.Close())
	}
	if k.DropBeforeStream.Swap(false) {
		return conn.Close()
	}
	k.update(func() {
		r := k.resource(name)
		r.conn, r.Route, r.Socket = conn, route, socket
		r.Prefers, r.Guards = options.GetGetPreferredAllocationAvailable(), options.GetPreStartRequired()
		r.newest = cmp.Or(r.newest, conn) // another connection may have failed meanwhile
		r.streams[socket] = conn
	})
	k.tasks.Go(func() {
		k.readLists(running, name, conn)
		_ = conn.Close()
		k.ended(name, socket)
	})
	return nil
}

// ended is kubelet's answer to the end of a stream, or the removal of a watched socket.
func (k *Kubelet) ended(name, socket string) {
	harmless := false
	k.update(func() {
		r := k.resource(name)
		conn, open := r.streams[socket]
		delete(r.streams, socket)
		if !k.KeyedByPath {
			return
		}
		if harmless = !open || len(r.streams) > 0; open {
			_ = conn.Close()
		}
		for survivor, other := range r.streams {
			if r.conn == conn {
				r.conn, r.newest, r.Socket = other, other, survivor
			}
		}
	})
	if !harmless {
		k.Drop(name)
	}
}

func (k *Kubelet) readLists(running context.Context, name string, conn *grpc.ClientConn) {
	stream, err := v1beta1.NewDevicePluginClient(conn).ListAndWatch(running, &v1beta1.Empty{})
	if err != nil {
		return
	}
	for first := true; ; first = false {
		_ = k.Await(time.Hour, func() bool {
			k.mu.Lock()
			defer k.mu.Unlock()
			return !k.stalled || running.Err() != nil
		})
		list, err := stream.Recv()
		if err != nil {
			return
		}
		k.update(func() {
			r := k.resource(name)
			r.Devices, r.Lists, r.ListedAt = list.GetDevices(), r.Lists+1, time.Now()
			if first {
				r.Streams++
			}
			if r.conn == conn && !r.Live {
				if r.Live = true; !r.lostAt.IsZero() {
					r.Downtime += time.Since(r.lostAt)
				}
			}
		})
	}
}

// Drop closes the connection to a resource's newest client.
func (k *Kubelet) Drop(name string) {
	k.update(func() {
		r := k.resource(name)
		if r.newest != nil {
			_ = r.newest.Close()
		}
		if r.Live {
			r.lostAt = time.Now()
		}
		r.conn, r.newest, r.Live = nil, nil, false
	})
}
