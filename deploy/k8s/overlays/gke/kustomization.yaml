# Google Kubernetes Engine, on nodes with four L4 GPUs (g2-standard-48).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, storage-class.yaml]
components: [../../components/gpu]
patches:
  - path: workers.yaml
  # Buckets take the pod's Workload Identity, or else the node's service account.
  - target: {kind: StatefulSet|Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: HALOD_VM_CREDENTIALS, value: google}
  # A new Filestore share belongs to root. The kubelet hands it to the pods' fsGroup only if the volume has a file system
  # type and ReadWriteOnce among its modes. The first mode is the one that it is mounted with.
  - target: {kind: PersistentVolumeClaim}
    patch: |-
      - {op: add, path: /spec/storageClassName, value: halod-filestore}
      - {op: add, path: /spec/accessModes/-, value: ReadWriteOnce}
