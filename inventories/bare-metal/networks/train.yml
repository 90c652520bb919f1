---
# One subnet per rail, whatever each node calls its NICs. Add a rail for each fabric.
apiVersion: multinic.fms.io/v1
kind: MultiNicNetwork
metadata:
  name: train
spec:
  subnet: 192.168.0.0/16
  # Up to 8 rails of 128 nodes, each with a /26.
  ipam: |
    {"type": "multi-nic-ipam", "interfaceBlock": 3, "hostBlock": 7}
  plugin:
    cniVersion: "0.3.1"
    type: macvlan
  rails:
    - {name: rail0, supernet: 10.0.1.0/24}
    - {name: rail1, supernet: 10.0.2.0/24}
