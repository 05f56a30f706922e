apiVersion: batch/v1
kind: CronJob
metadata:
  name: lastapplied-audit
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 4  # The number of shards.
      parallelism: 4
      # A shard that cannot read everything fails the Job, and the others still finish.
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels:
            app.kubernetes.io/name: lastapplied-audit
        spec:
          serviceAccountName: lastapplied-audit
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
          - name: audit
            image: kubectl-lastapplied
            command: [kubectl-lastapplied]
            args:
            - audit
            - --shard=$(JOB_COMPLETION_INDEX)/N
            - $(TYPES)
            - --all-namespaces
            - --output=json
            # Findings are judged where the reports are combined.
            - --fail-on=never
            - --request-timeout=2m
            env:
            - name: HOME
              value: /tmp
            - name: TYPES
              value: "configmaps,limitranges,namespaces,persistentvolumeclaims,persistentvolumes,\
                pods,resourcequotas,serviceaccounts,services,\
                daemonsets.apps,deployments.apps,replicasets.apps,statefulsets.apps,\
                horizontalpodautoscalers.autoscaling,cronjobs.batch,jobs.batch,\
                poddisruptionbudgets.policy,ingressclasses.networking.k8s.io,\
                ingresses.networking.k8s.io,networkpolicies.networking.k8s.io,\
                clusterrolebindings.rbac.authorization.k8s.io,\
                clusterroles.rbac.authorization.k8s.io,rolebindings.rbac.authorization.k8s.io,\
                roles.rbac.authorization.k8s.io,customresourcedefinitions.apiextensions.k8s.io,\
                apiservices.apiregistration.k8s.io,\
                mutatingwebhookconfigurations.admissionregistration.k8s.io,\
                validatingwebhookconfigurations.admissionregistration.k8s.io,\
                flowschemas.flowcontrol.apiserver.k8s.io,\
                prioritylevelconfigurations.flowcontrol.apiserver.k8s.io,\
                priorityclasses.scheduling.k8s.io,runtimeclasses.node.k8s.io,\
                csidrivers.storage.k8s.io,storageclasses.storage.k8s.io"
            resources:
              requests:
                cpu: 250m
                memory: 256Mi
              limits:
                memory: 1Gi
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities:
                drop: [ALL]
            volumeMounts:
            - name: tmp
              mountPath: /tmp
          volumes:
          - name: tmp
            emptyDir: {}
