apiVersion: v1
kind: Service
metadata:
  name: fleetprof-worker
spec:
  clusterIP: None
  # A worker that stops, or cannot reach Kafka, is not ready but still answers for its store.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: fleetprof-worker}
  ports:
    - {name: https, port: 9471}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fleetprof-worker
spec:
  serviceName: fleetprof-worker
  # It is a StatefulSet only for its pods' names, which the certificate covers. Scale it freely.
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: fleetprof-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetprof-worker}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 70
      # They would be variables named FLEETPROF_*, as the flags are.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 9470
        runAsGroup: 9470
        fsGroup: 9470
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: fleetprof-server
          args:
            - worker
            - --data=/var/lib/fleetprof
            - --listen=0.0.0.0:9471
            - --advertise=https://$(POD).fleetprof-worker.$(NAMESPACE).svc:9471
            - --threads=2
            - --tokens=/etc/fleetprof/tokens/tokens
            - --token-file=/etc/fleetprof/tokens/admin
            - --tls-cert=/etc/fleetprof/tls/tls.crt
            - --tls-key=/etc/fleetprof/tls/tls.key
            - --ca-file=/etc/fleetprof/tls/ca.crt
          envFrom:
            - configMapRef: {name: fleetprof}
            # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, unless the pod has a role.
            - secretRef: {name: fleetprof-bucket, optional: true}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: https, containerPort: 9471}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 30Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/fleetprof}
            - {name: tokens, mountPath: /etc/fleetprof/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/fleetprof/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tokens
          secret:
            secretName: fleetprof-tokens
            items: [{key: tokens, path: tokens}, {key: admin, path: admin}]
        - name: tls
          secret: {secretName: fleetprof-tls}
        - name: tmp
          emptyDir: {}
        # Open sessions, the catalog and a cache.
        - name: data
          emptyDir: {}
