# One pod for each node, with one worker process for each of its devices. The autoscaler sets the number of pods.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: halod-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  # An extra pod would need an extra node.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: worker
      containers:
        - name: halod
          command: [halod, worker]
          env:
            - {name: HALOD_SERVER, value: "http://halod:8787"}
            - {name: HALOD_READY_FILE, value: /tmp/ready}
          # There is no liveness probe: halod replaces a worker that dies or hangs, and waits for a server that is away.
          readinessProbe:
            exec:
              command: [test, -e, /tmp/ready]
            periodSeconds: 5
            timeoutSeconds: 5
          # halod takes 80% of the memory limit. Without a CPU limit it uses all of the node's cores.
          # A node that runs out of disk first evicts the pods whose logs and /tmp exceed their request.
          resources:
            requests: {cpu: "3", memory: 12Gi, ephemeral-storage: 1Gi}
            limits: {memory: 12Gi}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # What outgrows memory spills here. An emptyDir would show halod the node's whole disk as free, and filling that
        # has the pod evicted. This volume has a size of its own, and goes with the pod.
        - name: data
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests:
                    storage: 200Gi
        # UCX and NCCL pass halos through it, and a container's own has 64 MB.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: halod-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
