# With the controllers' own CRDs, this stands in for Flux's install.yaml.
apiVersion: v1
kind: Namespace
metadata: {name: flux-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flux}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: flux-system, name: default}]
---
apiVersion: v1
kind: Service
metadata: {name: source-controller, namespace: flux-system}
spec: {selector: {app: source-controller}, ports: [{port: 80, targetPort: 9090}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: source-controller, namespace: flux-system}
spec:
  selector: {matchLabels: {app: source-controller}}
  template:
    metadata: {labels: {app: source-controller}}
    spec:
      volumes: [{name: data, emptyDir: {}}, {name: tmp, emptyDir: {}}]
      containers:
        - name: manager
          image: ghcr.io/fluxcd/source-controller:test
          args: [--storage-path=/data, --storage-adv-addr=source-controller.flux-system.svc.cluster.local.]
          env: [{name: RUNTIME_NAMESPACE, value: flux-system}, {name: TUF_ROOT, value: /tmp/tuf}]
          volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}]
          readinessProbe: {httpGet: {port: 9090}, periodSeconds: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kustomize-controller, namespace: flux-system}
spec:
  selector: {matchLabels: {app: kustomize-controller}}
  template:
    metadata: {labels: {app: kustomize-controller}}
    spec:
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: manager
          image: ghcr.io/fluxcd/kustomize-controller:test
          env: [{name: RUNTIME_NAMESPACE, value: flux-system}]
          volumeMounts: [{name: tmp, mountPath: /tmp}]
          readinessProbe: {httpGet: {path: /readyz, port: 9440}, periodSeconds: 2}
