# Takes the catalog's volume and the workers' spill from the storage class halod-disk, for clusters whose default class
# is missing or is a network file system. It must give disks, since SQLite's write-ahead log needs one.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet}
    patch: '[{"op": "add", "path": "/spec/volumeClaimTemplates/0/spec/storageClassName", "value": "halod-disk"}]'
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: halod-worker
      spec:
        template:
          spec:
            volumes:
              - name: data
                ephemeral:
                  volumeClaimTemplate:
                    spec:
                      storageClassName: halod-disk
