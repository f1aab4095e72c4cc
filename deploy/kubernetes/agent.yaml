apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fleetprof-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fleetprof-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetprof-agent}
    spec:
      automountServiceAccountToken: false
      # They would be variables named FLEETPROF_*, as the flags are.
      enableServiceLinks: false
      hostPID: true
      # GPU nodes are often tainted.
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: fleetprof-agent
          args:
            - --url=https://fleetprof-query.$(NAMESPACE).svc:9470
            - --token-file=/etc/fleetprof/tokens/ingest
            - --ca-file=/etc/fleetprof/tls/ca.crt
            - --spool=/var/lib/fleetprof-agent
            - --device=$(NODE)
            - --root=/host
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # For MIG instances. NVIDIA's runtime refuses it without SYS_ADMIN, so it cannot be in the image.
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # Capabilities reach no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN]}
            seccompProfile: {type: RuntimeDefault}
            # The runtime's profile would hide the descriptors of every process outside a container.
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: users, mountPath: /host/etc/passwd, readOnly: true}
            - {name: spool, mountPath: /var/lib/fleetprof-agent}
            - {name: tokens, mountPath: /etc/fleetprof/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/fleetprof/tls, readOnly: true}
      volumes:
        - name: proc
          hostPath: {path: /proc}
        - name: sys
          hostPath: {path: /sys}
        - name: users
          hostPath: {path: /etc/passwd}
        - name: spool
          hostPath: {path: /var/lib/fleetprof-agent, type: DirectoryOrCreate}
        - name: tokens
          secret:
            secretName: fleetprof-tokens
            items: [{key: ingest, path: ingest}]
        - name: tls
          secret:
            secretName: fleetprof-tls
            items: [{key: ca.crt, path: ca.crt}]
