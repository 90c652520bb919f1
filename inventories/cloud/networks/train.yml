---
# A cloud's fabric drops addresses that it does not know, so a pod takes each NIC, with the address that the cloud gave it.
apiVersion: multinic.fms.io/v1
kind: MultiNicNetwork
metadata:
  name: train
spec:
  ipam: |
    {"type": "host-device-ipam"}
  plugin:
    cniVersion: "0.3.1"
    type: host-device
