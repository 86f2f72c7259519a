# The XRDs and CRDs of all the shipped examples.
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: shops.demo.example.org}
spec:
  scope: Cluster
  group: demo.example.org
  names: {kind: Shop, plural: shops}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [region]
            properties:
              region: {type: string}
              tier: {type: string, enum: [small, large], default: small}
              owner: {type: string}
              zones: {type: array, items: {type: string}}
          status:
            type: object
            properties:
              address: {type: string}
              networkId: {type: string}
---
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: stalls.demo.example.org}
spec:
  scope: Namespaced
  group: demo.example.org
  names: {kind: Stall, plural: stalls}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [region]
            properties:
              region: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: depots.demo.example.org}
spec:
  scope: LegacyCluster
  group: demo.example.org
  names: {kind: Depot, plural: depots}
  connectionSecretKeys: [host, password]
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [region]
            properties:
              region: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: networks.cloud.example.org}
spec:
  scope: Cluster
  group: cloud.example.org
  names: {kind: Network, plural: networks}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              forProvider:
                type: object
                required: [region]
                properties:
                  region: {type: string}
                  owner: {type: string}
              providerConfigRef: {type: object, properties: {name: {type: string}}}
              writeConnectionSecretToRef: {type: object, properties: {name: {type: string}, namespace: {type: string}}}
          status:
            type: object
            properties:
              atProvider: {type: object, properties: {id: {type: string}}}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: subnets.cloud.example.org}
spec:
  scope: Cluster
  group: cloud.example.org
  names: {kind: Subnet, plural: subnets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              forProvider:
                type: object
                required: [region]
                properties:
                  region: {type: string}
                  zone: {type: string}
                  networkId: {type: string}
                  networkIdSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
              providerConfigRef: {type: object, properties: {name: {type: string}}}
              writeConnectionSecretToRef: {type: object, properties: {name: {type: string}, namespace: {type: string}}}
          status:
            type: object
            properties:
              atProvider: {type: object, properties: {id: {type: string}}}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.cloud.example.org}
spec:
  scope: Cluster
  group: cloud.example.org
  names: {kind: Database, plural: databases}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              forProvider:
                type: object
                required: [region]
                x-kubernetes-validations:
                - rule: '!self.highlyAvailable || self.replicas > 1'
                  message: a highly available database needs two replicas
                properties:
                  region: {type: string}
                  networkId: {type: string, minLength: 1}
                  replicas: {type: integer, default: 1}
                  highlyAvailable: {type: boolean, default: false}
              providerConfigRef: {type: object, properties: {name: {type: string}}}
              writeConnectionSecretToRef: {type: object, properties: {name: {type: string}, namespace: {type: string}}}
          status:
            type: object
            properties:
              atProvider: {type: object, properties: {id: {type: string}}}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: providerconfigs.cloud.example.org}
spec:
  scope: Cluster
  group: cloud.example.org
  names: {kind: ProviderConfig, plural: providerconfigs}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
