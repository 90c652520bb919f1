---
apiVersion: multinic.fms.io/v1
kind: MultiNicNetwork
metadata:
  name: train
spec:
  subnet: 192.168.0.0/16
  ipam: |
    {"type": "multi-nic-ipam", "interfaceBlock": 2, "hostBlock": 6}
  multiNICIPAM: true
  plugin:
    cniVersion: "0.3.1"
    type: macvlan
