package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
)

type registrar struct {
	v1beta1.UnimplementedRegistrationServer
	kubelet *Kubelet
	running context.Context //nolint:containedctx // Streams outlive the call that opens them.
}

func (r *registrar) Register(_ context.Context, request *v1beta1.RegisterRequest) (*v1beta1.Empty, error) {
	if request.GetVersion() != v1beta1.Version {
		return nil, fmt.Errorf("unsupported version %q", request.GetVersion())
	}
	socket := filepath.Join(r.kubelet.PluginDir(), request.GetEndpoint())
	return &v1beta1.Empty{}, r.kubelet.connect(r.running, request.GetResourceName(), socket, deviceplugin.Legacy)
}

func (k *Kubelet) watchRegistry(ctx context.Context, tick time.Duration) {
	seen := map[string]string{} // the resource behind each socket
	for {
		entries, _ := os.ReadDir(k.Registry())
		for name, resource := range seen {
			if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }) {
				delete(seen, name)
				k.ended(resource, filepath.Join(k.Registry(), name))
			}
		}
		for _, entry := range entries {
			if _, known := seen[entry.Name()]; !known && entry.Type() == fs.ModeSocket {
				if resource := k.greet(ctx, filepath.Join(k.Registry(), entry.Name())); resource != "" {
					seen[entry.Name()] = resource
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
	}
}

// greet registers the plugin behind a socket. It returns its resource, or "" if it did not answer.
func (k *Kubelet) greet(running context.Context, socket string) string {
	conn, err := kubelet.GRPC(socket)
	must(err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(running, callTimeout)
	defer cancel()
	client := registration.NewRegistrationClient(conn)
	info, err := client.GetInfo(ctx, &registration.InfoRequest{})
	if err != nil {
		return ""
	}
	if info.GetEndpoint() != "" {
		socket = info.GetEndpoint()
	}
	err = errors.New("not a device plugin of a supported version")
	if info.GetType() == registration.DevicePlugin && slices.Contains(info.GetSupportedVersions(), v1beta1.Version) {
		err = k.connect(running, info.GetName(), socket, deviceplugin.Watcher)
	} else if info.GetType() == registration.DRAPlugin {
		err = nil
		k.update(func() { k.drivers = append(k.drivers[max(0, len(k.drivers)-8):], socket) })
		k.tasks.Go(func() { stayConnected(running, socket) })
	}
	status := &registration.RegistrationStatus{PluginRegistered: true}
	if err != nil {
		status = &registration.RegistrationStatus{Error: err.Error()}
	}
	_, _ = client.NotifyRegistrationStatus(ctx, status)
	return info.GetName()
}
