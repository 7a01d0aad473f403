# A GKE cluster that exists already gets Config Sync, which follows a repository, and Gatekeeper.
apiVersion: slipway/v1
name: fleet
provider:
  gke:
    project: example-project
    location: us-central1
    cluster: primary
gitops:
  engine: config-sync
  repo: git@git.example.com:platform/config.git
  branch: main
  dir: clusters/primary
  auth:
    ssh: {generate: true} # apply prints the public half
  policy: {enabled: true, library: true}
