"""Small repositories of each kind that `wireproof init` knows, as mappings from paths to contents."""

from pathlib import Path

XRD = """
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: shops.example.org}
spec:
  scope: Cluster
  group: example.org
  names: {kind: Shop, plural: shops}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}
"""
XR = "apiVersion: example.org/v1\nkind: Shop\nmetadata: {name: one}\nspec: {size: 1}\n"
SCENARIO = "duration: 10s\nmachines: {count: 3}\nprophet: {shards: 1}\n"


def composition(*functions):
    steps = ", ".join(f"{{step: s{n}, functionRef: {{name: {name}}}}}" for n, name in enumerate(functions))
    return f"""
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {{name: shop}}
spec:
  compositeTypeRef: {{apiVersion: example.org/v1, kind: Shop}}
  mode: Pipeline
  pipeline: [{steps}]
"""


def compositions(*functions):
    return {"apis/definition.yaml": XRD, "apis/composition.yaml": composition(*functions), "examples/one.yaml": XR}


def example(function):
    return {"example/composition.yaml": composition(function), "example/xr.yaml": XR}


def function_object(name, package, runtime="Docker"):
    metadata = f"{{name: {name}, annotations: {{render.crossplane.io/runtime: {runtime}}}}}"
    return f"apiVersion: pkg.crossplane.io/v1\nkind: Function\nmetadata: {metadata}\nspec: {{package: '{package}'}}\n"


def package(kind, name, spec="{}"):
    return f"apiVersion: meta.pkg.crossplane.io/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n"


def go_program(module, imported):
    main = f'package main\n\nimport sdk "{imported}"\n\nfunc main() {{ sdk.Serve() }}\n'
    return {"go.mod": f"module example.org/mine\n\ngo 1.22\n\nrequire {module} v1.0.0\n", "main.go": main}


GO_FUNCTION = go_program("github.com/crossplane/function-sdk-go", "github.com/crossplane/function-sdk-go")
NOMAD_PLUGIN = go_program("github.com/hashicorp/nomad", "github.com/hashicorp/nomad/plugins")
PYTHON_FUNCTION = {
    "pyproject.toml": '[project]\ndependencies = ["crossplane-function-sdk-python"]\nscripts = {function = "fn:main"}\n'
}
TYPESCRIPT_FUNCTION = {
    "package.json": """{
        "dependencies": {"@crossplane-org/function-sdk-typescript": "0.7.0"},
        "scripts": {"build": "tsc", "local": "node dist/main.js --insecure"}
    }""",
    "src/main.ts": "option('--tls-server-certs-dir')",
}


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def write(folder, files):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
