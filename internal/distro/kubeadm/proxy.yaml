apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-proxy, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubeadm:node-proxier"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects:
  - {kind: ServiceAccount, name: kube-proxy, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-proxy
  namespace: kube-system
  labels: {k8s-app: kube-proxy}
spec:
  # A change moves on to the next node only once its pod has stayed up this long.
  minReadySeconds: 10
  selector:
    matchLabels: {k8s-app: kube-proxy}
  template:
    metadata:
      labels: {k8s-app: kube-proxy}
    spec:
      serviceAccountName: kube-proxy
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists}
      containers:
        - name: kube-proxy
          image: {{json .Image}}
          command: {{json .Command}}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # The kubernetes Service works only once kube-proxy does.
            - {name: KUBERNETES_SERVICE_HOST, value: {{json .Host}}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{json .Port}}}
          securityContext: {privileged: true}
          readinessProbe:
            httpGet: {path: /livez, port: 10256}
            periodSeconds: 2
          volumeMounts:
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - name: xtables-lock
          hostPath: {path: /run/xtables.lock, type: FileOrCreate}
