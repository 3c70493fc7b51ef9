package dra

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"k8s.io/client-go/kubernetes"
	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"
	oldhealthapi "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/unixsocket"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// socketName holds the instance's start on the boot clock, so that the newest sorts last, and a serial number.
var socketName = regexp.MustCompile(`^rdma-dra-[0-9a-f]{16}\.\d+\.sock$`)

// An endpoint is one socket in plugins_registry, with all of kubelet's services.
//
// The library's kubeletplugin is not used: it fails every claim of a call when
// one cannot be read, and needs kubelet's folders at the host's own paths.
type endpoint struct {
	registration.UnimplementedRegistrationServer
	front  *FrontEnd
	path   string
	server *grpc.Server
	// refused has a value if kubelet did not accept this socket.
	refused chan error
}

// keepRegistered keeps a socket for kubelet to find, until ctx ends. kubelet
// finds it again after a restart, and uses the newest instance's.
func (f *FrontEnd) keepRegistered(ctx context.Context, client kubernetes.Interface) {
	look := alarm.New()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	watcher := dirwatch.Watcher{Dirs: []string{f.registry}, Changed: func(string) { look.Ring() }, Poll: look.Ring, Interval: dirwatch.Tick, Log: f.Log}
	tasks.Go(func() { watcher.Run(ctx) })

	failures := journal.New(f.Log)
	instance := fmt.Sprintf("rdma-dra-%016x", sinceBoot())
	var e *endpoint
	defer func() { e.close() }()
	for serial, renew := 0, false; ; {
		snapshot, replaced := f.snapshot.Get()
		older, newer := f.otherInstances(ctx, instance)
		// A new instance that cannot serve must not take over from one that can.
		mayServe := e != nil || snapshot != nil && (!older || !slices.ContainsFunc(pools(snapshot), cannotServe))
		if mayServe && (renew || !e.exists()) {
			serial++
			next, err := f.listen(filepath.Join(f.registry, fmt.Sprintf("%s.%d.sock", instance, serial)), client, &tasks)
			if renew = err != nil; renew {
				failures.Set(journal.Entry{Subject: "socket", Fact: "failing", Level: slog.LevelWarn, Attrs: []slog.Attr{slog.Any("cause", err)},
					Message: "cannot make the DRA socket, so is plugins_registry mounted writable?"})
			} else {
				e.close()
				e = next
			}
		}
		if leading, _ := f.leading.Get(); leading != (e != nil && !newer) {
			f.leading.Set(!leading)
		}
		var refused <-chan error
		if e != nil {
			refused = e.refused
		}
		select {
		case <-ctx.Done():
			return
		case <-look:
		case <-replaced:
		case <-f.restarts:
			renew = true
		case err := <-refused: // kubelet tries again by itself
			failures.Set(journal.Failure(slog.LevelWarn, "socket", "kubelet did not accept the DRA driver", err))
		}
	}
}

func cannotServe(p *pool.Pool) bool { return p.Cause == pool.NotScanned || p.ClaimCause != "" }

// sinceBoot orders the instances of a node even if its clock is set.
func sinceBoot() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every Linux has this clock
	return now.Nano()
}

// otherInstances tells whether older and newer ones are running, and removes the sockets of those that were killed.
func (f *FrontEnd) otherInstances(ctx context.Context, instance string) (older, newer bool) {
	entries, _ := os.ReadDir(f.registry) // an absent folder has no sockets
	for _, entry := range entries {
		if !socketName.MatchString(entry.Name()) || strings.HasPrefix(entry.Name(), instance) {
			continue
		}
		switch err := unixsocket.KnockOrRemove(ctx, filepath.Join(f.registry, entry.Name())); {
		case err != nil:
		case entry.Name() > instance:
			newer = true
		default:
			older = true
		}
	}
	return older, newer
}

func (f *FrontEnd) listen(path string, client kubernetes.Interface, tasks *sync.WaitGroup) (*endpoint, error) {
	l, err := unixsocket.Listen(path)
	if err != nil {
		return nil, err
	}
	// Stop waits for a client that has connected and says nothing, for as long as this timeout.
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.ConnectionTimeout(10*time.Second))
	e := &endpoint{front: f, path: path, server: server, refused: make(chan error, 1)}
	registration.RegisterRegistrationServer(server, e)
	draapi.RegisterDRAPluginServer(server, &preparer{front: f, client: client})
	health := &healthServer{front: f}
	healthapi.RegisterDRAResourceHealthServer(server, health)
	oldhealthapi.RegisterDRAResourceHealthServer(server, healthapi.V1ServerWrapper{Server: health}) // for kubelet up to 1.36
	f.registered.Store(false)
	tasks.Go(func() { _ = server.Serve(l) }) // it ends only when it is stopped
	return e, nil
}

func (e *endpoint) exists() bool {
	if e == nil {
		return false
	}
	_, err := os.Lstat(e.path)
	return err == nil
}

// close may cut a call short. kubelet repeats it, on the next socket.
func (e *endpoint) close() {
	if e != nil {
		_ = os.Remove(e.path)
		e.server.Stop()
	}
}

// GetInfo leaves Endpoint empty, so that kubelet uses the path at which it saw the socket.
func (*endpoint) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type: registration.DRAPlugin, Name: Driver,
		SupportedVersions: []string{draapi.DRAPluginService, healthapi.DRAResourceHealthService, oldhealthapi.DRAResourceHealthService},
	}, nil
}

func (e *endpoint) NotifyRegistrationStatus(_ context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	e.front.registered.Store(status.GetPluginRegistered())
	if status.GetPluginRegistered() {
		e.front.Log.Info("registered the DRA driver")
	} else {
		select {
		case e.refused <- errors.New(status.GetError()):
		default:
		}
	}
	return &registration.RegistrationStatusResponse{}, nil
}
