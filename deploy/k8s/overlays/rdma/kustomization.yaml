# Nodes with eight GPUs and InfiniBand or RoCE, whose adapters the RDMA shared device plugin offers. The cluster
# needs a default storage class with ReadWriteMany volumes, and a class halod-disk for disks.
#
# The exception to Pod Security: workers use the node's network, since the addresses of RoCE and IPoIB are on its
# interfaces. Only the privileged level admits that. The pods meet every other rule of restricted.
#
# RDMA pins memory, and IPC_LOCK does nothing for a user other than root: set LimitMEMLOCK=infinity in the container
# runtime's systemd unit on these nodes. A NetworkPolicy does not cover the node's network, so keep others from the
# workers' ports with the nodes' firewall.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../components/gpu, ../../components/own-disks]
patches:
  - path: workers.yaml
  - target: {kind: Namespace}
    patch: |-
      - {op: replace, path: /metadata/labels/pod-security.kubernetes.io~1enforce, value: privileged}
      - {op: move, from: /metadata/labels/pod-security.kubernetes.io~1warn, path: /metadata/labels/pod-security.kubernetes.io~1audit}
  # Workers call the server from their nodes' addresses. Narrow these ranges to your nodes' own.
  - target: {kind: NetworkPolicy, name: halod-api}
    patch: |-
      - op: add
        path: /spec/ingress/-
        value:
          from:
            - ipBlock: {cidr: 10.0.0.0/8}
            - ipBlock: {cidr: 172.16.0.0/12}
            - ipBlock: {cidr: 192.168.0.0/16}
          ports:
            - {port: 8787}
            - {port: 8788}
