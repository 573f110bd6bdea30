# The cluster needs Filestore's CSI driver. On a VPC network other than the default one, add the parameter network.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: halod-filestore
provisioner: filestore.csi.storage.gke.io
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  tier: standard
  csi.storage.k8s.io/fstype: nfs
