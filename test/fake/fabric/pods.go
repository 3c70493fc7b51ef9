package fabric

import (
	"encoding/json"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

// Pods stand in for the pods of "kubectl rdma test" on a fabric. They are safe for concurrent use.
type Pods struct {
	mu     sync.Mutex
	fabric *Fabric
	// nodeOf has the index of each pod's node.
	nodeOf map[string]int
}

// NewPods returns none yet.
func (f *Fabric) NewPods() *Pods { return &Pods{fabric: f, nodeOf: map[string]int{}} }

// Start makes a new pod run on the node that its affinity names. The last two bytes of its address are that node's index.
func (p *Pods) Start(pod *corev1.Pod) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	pod.Spec.NodeName = pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
	i := slices.IndexFunc(p.fabric.Nodes, func(n fabrictest.Node) bool { return n.Name == pod.Spec.NodeName })
	p.nodeOf[pod.Name] = i
	container := &pod.Spec.Containers[0]
	container.Resources.Requests = container.Resources.Limits
	pod.Status = corev1.PodStatus{
		Phase:             corev1.PodRunning,
		PodIP:             netip.AddrFrom4([4]byte{10, 98, byte(i >> 8), byte(i)}).String(),
		ContainerStatuses: []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
	}
	return nil
}

// NodeOf returns "" for a pod that is not one of these.
func (p *Pods) NodeOf(pod string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i, isOurs := p.nodeOf[pod]; isOurs {
		return p.fabric.Nodes[i].Name
	}
	return ""
}

// RequestIn returns the step and the request at the end of a command.
func RequestIn(command []string) (step string, request fabrictest.Request) {
	_ = json.Unmarshal([]byte(command[len(command)-1]), &request)
	return command[len(command)-2], request
}

// Print returns the output of a step.
func Print(reply fabrictest.Reply) kubeapi.Output {
	text, _ := json.Marshal(reply)
	return kubeapi.Output{Stdout: string(text)}
}

// Answer does a step in a pod.
func (p *Pods) Answer(pod string, command []string) kubeapi.Output {
	p.mu.Lock()
	defer p.mu.Unlock()
	node := p.fabric.Nodes[p.nodeOf[pod]]
	step, request := RequestIn(command)
	if step == fabrictest.StepPorts {
		return Print(fabrictest.Reply{Ports: node.Ports})
	}

	var reply fabrictest.Reply
	for _, task := range request.Tasks {
		measurement := fabrictest.Measurement{Untested: fabrictest.PeerHasEnded}
		if task.Sends {
			address := task.Receiver.Addr().As4()
			receiver := p.fabric.Nodes[int(address[2])<<8|int(address[3])]
			port := receiver.Ports[task.Receiver.Port()-fabrictest.FirstTCPPort]
			measurement = p.fabric.Measure(
				fabrictest.Subject{Node: node.Name, Device: task.Port.Device, Port: task.Port.Number},
				fabrictest.Subject{Node: receiver.Name, Device: port.Device, Port: port.Number})
		}
		reply.Measurements = append(reply.Measurements, measurement)
	}
	return Print(reply)
}
