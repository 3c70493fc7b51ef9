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

// SpareIP leads to the API server too, once a test has added it to an interface.
const SpareIP = "10.97.0.2"

// withoutControllers turns off the admission plugins that need the controllers.
const withoutControllers = "--disable-admission-plugins ServiceAccount,TaintNodesByCondition"

// StartControlPlane starts etcd, the API server, the controllers and the
// scheduler, joins the node, and waits until pods can run. It sets KUBECONFIG.
func (n *Node) StartControlPlane() error {
	n.periods = "syncFrequency: 3s\nnodeStatusUpdateFrequency: 1s\n" // ConfigMap edits and capacity show within seconds
	return inTurn(
		apiServer(stateDir, ""),
		controllers,
		n.join,
		succeeds("kubectl wait node/node --for condition=Ready && kubectl get serviceaccount default"),
	)
}

// StartControlPlaneForWorkers starts all of it without a node. This machine must have [NodeIP].
func StartControlPlaneForWorkers() error {
	return inTurn(apiServer(stateDir, ""), controllers, scheduler, succeeds("kubectl get serviceaccount default"))
}

// StartSmallControlPlane leaves out the controllers.
func (n *Node) StartSmallControlPlane() error {
	return inTurn(apiServer(stateDir, withoutControllers), n.join, succeeds("kubectl get node/node"))
}

// StartAPIServer starts only etcd and the API server, and sets KUBECONFIG. They keep
// all that they have in a folder, and go on from there after a reboot.
func StartAPIServer(dir string) error { return apiServer(dir, withoutControllers)() }

func (n *Node) join() error {
	n.kubeletArgs = append(n.kubeletArgs, "--kubeconfig", stateDir+"/kubeconfig")
	return inTurn(scheduler, n.StartKubelet)
}

var (
	scheduler   = daemon(stateDir, "kube-scheduler --leader-elect=false --secure-port 0 --kubeconfig DIR/kubeconfig")
	controllers = daemon(stateDir, `kube-controller-manager --leader-elect=false --secure-port 0 --flex-volume-plugin-dir /run/flex
		--kubeconfig DIR/kubeconfig --root-ca-file DIR/cert --service-account-private-key-file DIR/key`)
)

func apiServer(dir, flags string) step {
	const etcd = "http://127.0.0.1:2379"
	return func() error {
		return inTurn(
			func() error { return makeCredentials(dir) },
			func() error { return os.Setenv("KUBECONFIG", dir+"/kubeconfig") },
			succeeds("ip address add "+serviceIP+"/32 dev lo"),
			daemon(dir, "etcd --data-dir DIR/etcd --listen-client-urls "+etcd+" --advertise-client-urls "+etcd),
			daemon(dir, `kube-apiserver --secure-port 443 --service-cluster-ip-range 10.97.0.0/24 --authorization-mode RBAC --allow-privileged
				--kubelet-preferred-address-types InternalIP --service-account-issuer https://test --token-auth-file DIR/tokens
				--etcd-servers `+etcd+` --advertise-address `+NodeIP+` --tls-cert-file DIR/cert --tls-private-key-file DIR/key
				--service-account-key-file DIR/key --service-account-signing-key-file DIR/key `+flags),
			succeeds("kubectl get --raw /readyz"),
		)
	}
}

// makeCredentials keeps those that the folder already has.
func makeCredentials(dir string) error {
	key, cert, token := dir+"/key", dir+"/cert", rand.Text()
	if _, err := os.Stat(cert); err == nil {
		return nil
	}
	err := writeFiles(dir, map[string]string{
		"tokens": token + ",admin,1,system:masters\n",
		"kubeconfig": fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
			"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
			"users": [{"name": "admin", "user": {"token": %q}}],
			"contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}]}`, serviceIP, cert, token),
	})
	if err != nil {
		return err
	}
	return inTurn(
		succeeds("openssl ecparam -name prime256v1 -genkey -noout -out "+key),
		succeeds("openssl req -config /dev/null -x509 -subj /CN=test -days 2 -addext subjectAltName=IP:"+serviceIP+",IP:"+SpareIP+" -key "+key+" -out "+cert),
	)
}

type step func() error

func inTurn(steps ...step) error {
	for _, run := range steps {
		if err := run(); err != nil {
			return err
		}
	}
	return nil
}

func succeeds(script string) step {
	return func() error { return Succeeds("sh", "-c", script) }
}

// daemon starts a command line, in which DIR stands for a folder.
func daemon(dir, line string) step {
	words := strings.Fields(strings.ReplaceAll(line, "DIR", dir))
	return func() error {
		_, err := spawn(words[0], words[0], words[1:]...)
		return err
	}
}
