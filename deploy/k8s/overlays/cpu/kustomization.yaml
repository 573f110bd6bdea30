# Any cluster whose default storage class has ReadWriteMany volumes, and which has a class halod-disk for disks.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../components/own-disks]
patches:
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: HALOD_BACKEND, value: cpu}
