---
# For NICs that share one subnet, or have no address.
apiVersion: multinic.fms.io/v1
kind: MultiNicNetwork
metadata:
  name: roce
spec:
  subnet: 172.21.0.0/16
  ipam: |
    {"type": "multi-nic-ipam", "interfaceBlock": 2, "hostBlock": 8}
  plugin:
    cniVersion: "0.3.1"
    type: macvlan
  rails:
    - {name: rail0, interfaceName: rdma0, resourceName: rdma/rail0}
    - {name: rail1, interfaceName: rdma1, resourceName: rdma/rail1}
