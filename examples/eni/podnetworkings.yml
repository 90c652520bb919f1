---
# Each pod labelled app=web gets an interface for as long as it lives.
apiVersion: network.alibabacloud.com/v1beta1
kind: PodNetworking
metadata:
  name: web
spec:
  selector:
    podSelector:
      matchLabels: {app: web}
  vSwitchOptions: [vsw-a1, vsw-b1]
  securityGroupIDs: [sg-1]
---
# Each replica of a StatefulSet labelled app=db keeps its address for an hour after it has gone.
apiVersion: network.alibabacloud.com/v1beta1
kind: PodNetworking
metadata:
  name: db
spec:
  selector:
    podSelector:
      matchLabels: {app: db}
  vSwitchOptions: [vsw-a1, vsw-b1]
  securityGroupIDs: [sg-1]
  allocationType:
    type: Fixed
    releaseStrategy: TTL
    releaseAfter: 1h
