apiVersion: v1
kind: Service
metadata:
  name: halod
spec:
  clusterIP: None
  # The server is ready only once a worker has joined, and workers find it by this name.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: server
  ports:
    - {name: http, port: 8787, targetPort: http}
    - {name: workers, port: 8788, targetPort: workers}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: halod-server
spec:
  replicas: 1
  serviceName: halod
  # In order, a pod that is not ready would never be replaced by a corrected one.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
    spec:
      containers:
        - name: halod
          command: [halod, serve]
          env:
            - {name: HALOD_LISTEN, value: "0.0.0.0:8787"}
            - {name: HALOD_WORKER_PORT, value: "8788"}
            - {name: HALOD_WORKERS, value: "0"}
            - {name: HALOD_BACKEND, value: cpu}
            - {name: HALOD_FILES_ROOT, value: /mnt/files}
          ports:
            - {name: http, containerPort: 8787}
            - {name: workers, containerPort: 8788}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 1Gi}
            limits: {memory: 2Gi}
  # The catalog is SQLite, which needs a disk and not a network file system. Uploads are spooled here too.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 100Gi
