apiVersion: v1
kind: Service
metadata:
  name: fleetprof-query
spec:
  selector: {app.kubernetes.io/name: fleetprof-query}
  ports:
    - {name: https, port: 9470}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetprof-query
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: fleetprof-query}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetprof-query}
    spec:
      automountServiceAccountToken: false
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
        - name: query
          image: fleetprof-server
          args:
            - query
            - --listen=0.0.0.0:9470
            - --tokens=/etc/fleetprof/tokens/tokens
            - --token-file=/etc/fleetprof/tokens/admin
            - --tls-cert=/etc/fleetprof/tls/tls.crt
            - --tls-key=/etc/fleetprof/tls/tls.key
            - --ca-file=/etc/fleetprof/tls/ca.crt
          envFrom:
            - configMapRef: {name: fleetprof}
          ports:
            - {name: https, containerPort: 9470}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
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
