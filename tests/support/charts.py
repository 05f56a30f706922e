"""A small chart with values, a generated password and two hooks."""

from tests.support.hooks import helm
from tests.support.objects import config_map, workload

_LOGIN = """\
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
"""


def write_chart(user, *variables, more=()):
    """Its Deployment has these environment variables."""
    container = {
        "image": "{{ .Values.image }}",
        "env": [{"name": e, "value": "1"} for e in variables],
    }
    objects = [workload(container=container), config_map(mode="{{ .Values.mode }}"), *more]
    user.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    user.write("chart/values.yaml", {"image": "shop:1", "mode": "usual", "unused": ""})
    user.write("chart/templates/login.yaml", _LOGIN)
    objects += [helm("seed", "pre-install"), helm("migrate", "pre-upgrade")]
    for number, obj in enumerate(objects):
        user.write(f"chart/templates/{number}.yaml", obj)
