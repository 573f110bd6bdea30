# From 1.30, a new EKS cluster has no default class. This one needs the EBS CSI driver's add-on.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: halod-disk
provisioner: ebs.csi.aws.com
# A disk belongs to one zone, so it is made once its pod has a node.
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: gp3
  encrypted: "true"
