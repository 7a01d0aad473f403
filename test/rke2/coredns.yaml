apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rke2-coredns-rke2-coredns}
rules:
  - {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rke2-coredns-rke2-coredns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rke2-coredns-rke2-coredns}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rke2-coredns-rke2-coredns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        errors
        health {
            lameduck 5s
        }
        ready
        kubernetes $DOMAIN in-addr.arpa ip6.arpa {
            pods insecure
        }
    }
---
apiVersion: v1
kind: Service
metadata:
  name: rke2-coredns-rke2-coredns
  namespace: kube-system
  labels: {k8s-app: kube-dns, app.kubernetes.io/name: rke2-coredns}
spec:
  clusterIP: "$ADDRESS"
  selector: {k8s-app: kube-dns}
  ports:
    - {name: udp-53, port: 53, protocol: UDP}
    - {name: tcp-53, port: 53, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rke2-coredns-rke2-coredns
  namespace: kube-system
  labels: {k8s-app: kube-dns, app.kubernetes.io/name: rke2-coredns}
spec:
  replicas: 2
  selector:
    matchLabels: {k8s-app: kube-dns}
  template:
    metadata:
      labels: {k8s-app: kube-dns, app.kubernetes.io/name: rke2-coredns}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute}
      securityContext:
        runAsUser: 65532
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "53"}]
      containers:
        - name: coredns
          image: "$IMAGE"
          args: [-conf, /etc/coredns/Corefile]
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 1
            timeoutSeconds: 2
          volumeMounts: [{name: config, mountPath: /etc/coredns, readOnly: true}]
      volumes:
        - {name: config, configMap: {name: rke2-coredns-rke2-coredns}}
