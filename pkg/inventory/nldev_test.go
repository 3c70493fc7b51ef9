package inventory

import (
	"bytes"
	"os"
	"testing"

	"github.com/vishvananda/netlink/nl"
)

func message(attributes ...*nl.RtAttr) []byte {
	var data []byte
	for _, a := range attributes {
		data = append(data, a.Serialize()...)
	}
	return data
}

func textAttribute(kind int, text string) *nl.RtAttr {
	return nl.NewRtAttr(kind, nl.ZeroTerminated(text))
}

func numberAttribute(kind int, n uint32) *nl.RtAttr { return nl.NewRtAttr(kind, nl.Uint32Attr(n)) }

// fakeDump answers as the RDMA netlink of a host with the devices mlx5_0 and smi0.
func fakeDump(command int, filter ...*nl.RtAttr) [][]byte {
	const (
		name   = nl.RDMA_NLDEV_ATTR_DEV_NAME
		index  = nl.RDMA_NLDEV_ATTR_DEV_INDEX
		port   = nl.RDMA_NLDEV_ATTR_PORT_INDEX
		netdev = nl.RDMA_NLDEV_ATTR_NDEV_NAME
	)
	if command == nl.RDMA_NLDEV_CMD_GET {
		return [][]byte{
			message(textAttribute(name, "mlx5_0"), numberAttribute(index, 4)),
			message(textAttribute(name, "smi0"), numberAttribute(index, 5), textAttribute(attrParentName, "mlx5_0")),
		}
	}
	if !bytes.Equal(message(filter...), message(numberAttribute(index, 4))) {
		return nil
	}
	return [][]byte{
		message(numberAttribute(port, 1), textAttribute(netdev, "eth0")),
		message(numberAttribute(port, 2)), // its netdev is in a pod
		message(numberAttribute(port, 3), textAttribute(netdev, "eth2")),
		message(textAttribute(netdev, "without-a-port")),
	}
}

func TestRDMANetlinkNamesTheParentOfASubDevice(t *testing.T) {
	expectEqual(t, "the parents", subDeviceParents(fakeDump), map[string]string{"mlx5_0": "", "smi0": "mlx5_0"})
}

func TestRDMANetlinkNamesTheNetdevsOfOneDevicesPorts(t *testing.T) {
	expectEqual(t, "mlx5_0", livePortNetdevs(fakeDump, "mlx5_0"), map[int]string{1: "eth0", 3: "eth2"})
	expectEqual(t, "smi0", livePortNetdevs(fakeDump, "smi0"), map[int]string{})
}

func TestTheModeIsExclusiveOnlyIfTheKernelSaysSo(t *testing.T) {
	// Without ib_core there is no such parameter, and no exclusive mode.
	shared, _ := os.ReadFile("/sys/module/ib_core/parameters/netns_mode")
	expectEqual(t, "exclusive", exclusiveMode(), string(shared) == "N\n")
}
