package cluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
)

// serviceIP is that of the kubernetes Service. There is no kube-proxy, so the
// API server listens there itself.
const serviceIP = "10.97.0.1"

// StartControlPlane starts etcd, the API server, the controllers and the
// scheduler, joins the node, and waits until pods can run. It sets KUBECONFIG.
func (n *Node) StartControlPlane() error { return n.startControlPlane(true) }

// StartSmallControlPlane leaves out the controllers, and the admission plugins that need them.
func (n *Node) StartSmallControlPlane() error { return n.startControlPlane(false) }

func (n *Node) startControlPlane(withControllers bool) error {
	const (
		kubeconfig = stateDir + "/kubeconfig"
		key, cert  = stateDir + "/key", stateDir + "/cert"
		etcd       = "http://127.0.0.1:2379"
	)
	token := rand.Text()
	err := writeFiles(stateDir, map[string]string{
		"tokens": token + ",admin,1,system:masters\n",
		"kubeconfig": fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
			"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
			"users": [{"name": "admin", "user": {"token": %q}}],
			"contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}]}`, serviceIP, cert, token),
	})
	if err != nil {
		return err
	}
	if err := os.Setenv("KUBECONFIG", kubeconfig); err != nil {
		return err
	}
	n.kubeletArgs = append(n.kubeletArgs, "--kubeconfig", kubeconfig)
	n.periods = "syncFrequency: 3s\nnodeStatusUpdateFrequency: 1s\n" // ConfigMap edits and capacity show within seconds

	once := func(line string) func() error {
		return func() error { return Succeeds("sh", "-c", line) }
	}
	daemon := func(line string) func() error {
		words := strings.Fields(line)
		return func() error {
			_, err := spawn(words[0], words[0], words[1:]...)
			return err
		}
	}
	admission, ready := "", "kubectl wait node/node --for condition=Ready && kubectl get serviceaccount default"
	controllers := daemon(`kube-controller-manager --leader-elect=false --secure-port 0 --flex-volume-plugin-dir /run/flex
		--kubeconfig ` + kubeconfig + ` --root-ca-file ` + cert + ` --service-account-private-key-file ` + key)
	if !withControllers {
		admission, ready, controllers = " --disable-admission-plugins ServiceAccount,TaintNodesByCondition", "kubectl get node/node", once("true")
		n.periods = ""
	}
	for _, step := range []func() error{
		once("ip address add " + serviceIP + "/32 dev lo"),
		once("openssl ecparam -name prime256v1 -genkey -noout -out " + key),
		once("openssl req -config /dev/null -x509 -subj /CN=test -days 2 -addext subjectAltName=IP:" + serviceIP + " -key " + key + " -out " + cert),
		daemon("etcd --data-dir /run/etcd --listen-client-urls " + etcd + " --advertise-client-urls " + etcd),
		daemon(`kube-apiserver --secure-port 443 --service-cluster-ip-range 10.97.0.0/24 --authorization-mode RBAC --allow-privileged
			--kubelet-preferred-address-types InternalIP --service-account-issuer https://test --token-auth-file ` + stateDir + `/tokens
			--etcd-servers ` + etcd + ` --advertise-address ` + NodeIP + ` --tls-cert-file ` + cert + ` --tls-private-key-file ` + key + `
			--service-account-key-file ` + key + ` --service-account-signing-key-file ` + key + admission),
		once("kubectl get --raw /readyz"),
		controllers,
		daemon("kube-scheduler --leader-elect=false --secure-port 0 --kubeconfig " + kubeconfig),
		n.StartKubelet,
		once(ready),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
