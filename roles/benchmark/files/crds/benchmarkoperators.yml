---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: benchmarkoperators.cpe.cogadvisor.io
spec:
  group: cpe.cogadvisor.io
  scope: Namespaced
  names:
    kind: BenchmarkOperator
    listKind: BenchmarkOperatorList
    plural: benchmarkoperators
    singular: benchmarkoperator
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .spec.kind}
        - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A kind of job that Benchmarks can use, and how to install the operator that runs it.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [apiVersion, deploySpec, kind]
              properties:
                apiVersion: {type: string}
                kind: {type: string}
                adaptor: {type: string, description: "How a job's end is told: default, ripsaw, mpi or kubeflow."}
                crd: &files
                  description: Each path is appended to the host, and fetched.
                  type: object
                  required: [host]
                  properties:
                    host: {type: string}
                    paths: {type: array, items: {type: string}}
                deploySpec:
                  type: object
                  properties:
                    namespace: {type: string}
                    yaml: *files
                    helm:
                      type: object
                      required: [entity, repoName, url]
                      properties:
                        entity: {type: string, description: The chart's name.}
                        version: {type: string, description: The chart's version. By default the newest.}
                        release: {type: string}
                        repoName: {type: string}
                        url: {type: string}
                        user: {type: string}
                        password: {type: string}
                        valuesYaml: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
