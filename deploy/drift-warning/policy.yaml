# A write that changes or removes a field takes it from its owner, and admission sees the new
# managedFields. So an apply manager's entry shrinks when somebody else changes one of its fields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lastapplied-drift
spec:
  # An expression that fails or costs too much gives no warning.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    # "*" matches no subresource, so status writes are not evaluated.
    - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE]}
    excludeResourceRules:
    - apiGroups: ["", coordination.k8s.io, events.k8s.io]
      apiVersions: ["*"]
      resources: [events, leases]
      operations: [UPDATE]
  variables:
  - name: key
    expression: "'kubectl.kubernetes.io/last-applied-configuration'"
  - name: annotation
    expression: oldObject.metadata.?annotations[?variables.key].orValue('')
  - name: writer
    expression: request.?options.?fieldManager.orValue('')
  - name: before
    expression: oldObject.metadata.?managedFields.orValue([]).filter(m, !has(m.subresource))
  - name: after
    expression: object.metadata.?managedFields.orValue([]).filter(m, !has(m.subresource))

  # CEL cannot parse JSON, so the annotation is searched as text. One that a controller copied
  # names another kind, name or namespace.
  - name: hasOwnAnnotation
    expression: >-
      variables.annotation.contains('"kind":"' + request.kind.kind + '"')
      && variables.annotation.contains('"name":"' + request.name + '"')
      && (!has(oldObject.metadata.namespace)
        || variables.annotation.contains('"namespace":"' + oldObject.metadata.namespace + '"')
        || !variables.annotation.contains('"namespace":"'))
  - name: isControlled
    expression: >-
      oldObject.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))

  # The managers that wrote the object from a file. What `kubectl create` wrote stays its own
  # after an apply. A manager of another name counts if it wrote the annotation or, where there
  # is none, if it is the only server-side manager.
  - name: appliers
    expression: >-
      variables.before.filter(m,
        m.manager == 'kubectl' && m.operation == 'Apply'
        || (m.manager in ['kubectl-client-side-apply', 'kubectl-create', 'before-first-apply']
          ? variables.hasOwnAnnotation
          : !m.manager.startsWith('kubectl') && !variables.isControlled
            && (variables.annotation == ''
              ? m.operation == 'Apply' && variables.before.exists_one(n, n.operation == 'Apply')
              : m.fieldsV1[?'f:metadata'][?'f:annotations'][?('f:' + variables.key)].hasValue()
                && variables.hasOwnAnnotation)))

  # Under a manager of another name, an apply is server-side or writes a new annotation.
  # `kubectl replace` and `kubectl edit --save-config` write one too, and are no apply.
  - name: isApply
    expression: >-
      variables.writer in ['kubectl-client-side-apply', 'kubectl-last-applied', 'kubectl-applyset']
      || variables.writer.startsWith('kubectl-lastapplied')
      || variables.after.exists(m, m.manager == variables.writer && m.operation == 'Apply')
      || variables.appliers.exists(m, m.manager == variables.writer)
      || !variables.writer.startsWith('kubectl-')
        && !(object.metadata.?annotations[?variables.key].orValue('') in ['', variables.annotation])

  # A client-side manager owns the defaults too. So a field two levels down, such as
  # spec.replicas, counts only if the annotation has its name.
  - name: takesField
    expression: >-
      variables.appliers.exists(m,
        !variables.after.exists(n, n.manager == m.manager && n.fieldsV1 == m.fieldsV1)
        && [variables.after.filter(n, n.manager == m.manager && n.operation == m.operation
            && n.apiVersion == m.apiVersion)[?0].?fieldsV1.orValue({})].exists(left,
          m.fieldsV1.exists(top, top != 'f:status' && (size(m.fieldsV1[top]) == 0
            ? !(top in left)
              && (m.operation == 'Apply' || variables.annotation.contains(top.substring(2) + '":'))
            : m.fieldsV1[top].exists(field, field != '.'
              && left[?top][?field] != m.fieldsV1[?top][?field]
              && (m.operation == 'Apply' || !field.startsWith('f:')
                || variables.annotation.contains('"' + field.substring(2) + '":')))))))

  # A server-side manager keeps its `stringData` keys when their values in `data` change.
  - name: changesStringData
    expression: >-
      request.kind.kind == 'Secret' && variables.appliers.exists(m,
        m.fieldsV1[?'f:stringData'].orValue({}).exists(field, field != '.'
          && object.?data[?field.substring(2)] != oldObject.?data[?field.substring(2)]))

  validations:
  - expression: >-
      size(variables.appliers) == 0 || has(object.metadata.deletionTimestamp)
      || variables.isApply
      || !(variables.takesField || variables.changesStringData)
    message: >-
      this changes a field that apply manages, so the next apply will undo it.
      To keep it, run `kubectl lastapplied accept -f FILE --write-back`
