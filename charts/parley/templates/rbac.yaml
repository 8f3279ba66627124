{{- range $object := include "parley.base" (list $ "base/rbac/*") | fromJsonArray }}
{{- $binds := dig "roleRef" "name" "" $object }}
{{- if and (eq $object.kind "ServiceAccount") (eq $object.metadata.name "parley-manager") $.Values.manager.serviceAccountAnnotations }}
{{- $_ := set $object.metadata "annotations" $.Values.manager.serviceAccountAnnotations }}
{{- end }}
{{- if and (hasPrefix "parley-triggers" $object.metadata.name) (not (and $.Values.triggers.enabled $.Values.liveAPI.enabled)) }}
{{- else if and (eq $object.kind "ClusterRoleBinding") (has $binds (list "parley-manager" "parley-triggers")) $.Values.namespaces }}
  {{- /* The name differs from the base's bindings, whose namespaces may be served too. */}}
  {{- range $.Values.namespaces }}
---
{{ mergeOverwrite (deepCopy $object) (dict "kind" "RoleBinding" "metadata" (dict "name" (print $binds "-sessions") "namespace" .)) | toYaml }}
  {{- end }}
{{- else if ne $binds "extension-apiserver-authentication-reader" }}
---
{{ toYaml $object }}
{{- else if $.Values.liveAPI.enabled }}
  {{- /* This one is in kube-system, where the manager's own binding then has its name. */}}
  {{- if eq $.Release.Namespace "kube-system" }}
  {{- $_ := set $object.metadata "name" "parley-manager-authentication" }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
