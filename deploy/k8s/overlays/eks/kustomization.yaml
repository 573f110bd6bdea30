# Amazon EKS, on nodes with four A10G GPUs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, storage-class.yaml]
components: [../../components/gpu, ../../components/own-disks]
patches:
  - path: workers.yaml
  # Buckets take the role of EKS Pod Identity, or else the node's.
  - target: {kind: StatefulSet|Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: HALOD_VM_CREDENTIALS, value: aws}
  # A class of your own for the EFS CSI driver, with access points for user and group 10001.
  - target: {kind: PersistentVolumeClaim}
    patch: '[{"op": "add", "path": "/spec/storageClassName", "value": "efs-sc"}]'
