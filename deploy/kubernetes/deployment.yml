# The state is in Kafka and a worker's disk is only a cache, so workers need no identity.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reprise
  labels: {app.kubernetes.io/name: reprise}
spec:
  replicas: 2  # one for each shard, and a standby
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: reprise}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reprise}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "6066"}
    spec:
      # Otherwise a Service named reprise would set REPRISE_PORT and others, and an unknown setting is an error.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45  # to commit, write a snapshot and hand over
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: reprise}
      initContainers:
        - name: kernels  # Numba reads a cache only from a folder that it can write to
          image: reprise
          command: [cp, -r, /var/cache/reprise/., /kernels]
          resources:  # a namespace with a quota refuses a container without them
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 128Mi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /kernels}
      containers:
        - name: worker
          image: reprise
          args: [run]
          env:
            - {name: REPRISE_TOPOLOGY, value: /etc/reprise/topology.toml}
            - {name: REPRISE_WORKER_STATE_DIR, value: /state}
          envFrom:
            - secretRef: {name: reprise, optional: true}  # REPRISE_KAFKA_SASL_PASSWORD and the like
          ports:
            - {name: web, containerPort: 6066}
          startupProbe:
            httpGet: {path: /healthz, port: web}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: web}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: web}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext: *confined
          volumeMounts:
            - {name: topology, mountPath: /etc/reprise, readOnly: true}
            - {name: kernels, mountPath: /var/cache/reprise}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: topology
          configMap: {name: reprise-topology}
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: state  # it outlasts a container's restart; an emptyDir that is full would evict the pod
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: {storage: 150Gi}  # 1.5 times memory.max_gigabytes, for each shard that it may serve
