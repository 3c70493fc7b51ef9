# Edits apply without a restart, once kubelet has synced the volume.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rdma-devices
  namespace: kube-system
data:
  config.json: |
    {
      "configList": [
        {
          "resourceName": "ib",
          "rdmaHcaMax": 1000,
          "selectors": {"linkTypes": ["infiniband"], "kinds": ["pf", "software"]},
          "health": {"minActiveDevices": 1, "gracePeriodSeconds": 10}
        },
        {
          "resourceName": "roce",
          "rdmaHcaMax": 63,
          "selectors": {"linkTypes": ["ether"], "kinds": ["pf", "software"]},
          "withholdUplink": true,
          "health": {"minActiveDevices": 1, "gracePeriodSeconds": 10}
        }
      ]
    }
