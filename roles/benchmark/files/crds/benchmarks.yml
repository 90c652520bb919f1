---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: benchmarks.cpe.cogadvisor.io
spec:
  group: cpe.cogadvisor.io
  scope: Namespaced
  names: {kind: Benchmark, listKind: BenchmarkList, plural: benchmarks, singular: benchmark}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Completed, type: string, jsonPath: .status.jobCompleted}
        - {name: Failed, type: integer, jsonPath: .status.jobsFailed}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A sweep of jobs, and what they measured.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [benchmarkOperator, benchmarkSpec]
              properties:
                benchmarkOperator:
                  description: Says what kind of object a job is. The name none gives plain Jobs.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    namespace: {type: string}
                benchmarkSpec: {type: string, description: A Go template of each job's spec.}
                serverSpec:
                  description: A Go template of a pod that is started before each job. The job gets its .serverIP.
                  type: string
                repetition: {type: integer}
                interval: {type: integer, description: Seconds of rest before a job that waits its turn.}
                timeout: {type: integer, minimum: 1, description: Seconds after which a job counts as stuck.}
                sidecar: {type: boolean, description: Has no effect.}
                parserKey: {type: string, description: The built-in parser of the pods' logs.}
                parser:
                  description: A parser of your own. Its first figure is the one that is compared.
                  type: object
                  required: [figures]
                  properties:
                    reduce: {type: string, enum: [last, first, mean, sum, min, max]}
                    figures:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          regex: {type: string}
                          jmespath: {type: string}
                trackBuildConfigs:
                  description: Each OpenShift build of one of these runs the sweep again.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      kind: {type: string}
                      namespace: {type: string}
                iterationSpec:
                  type: object
                  properties:
                    sequential: {type: boolean, description: One job at a time.}
                    minimize: {type: boolean, description: A lower figure is better.}
                    iterations:
                      description: Variables whose values each get a best result.
                      type: array
                      items: &variable
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          values: &texts {type: array, items: {type: string}}
                          location: {type: string, description: Has no effect.}
                    configurations:
                      description: Variables whose values compete for a best result.
                      type: array
                      items: *variable
                    nodeSelection:
                      description: Tuned profiles that compete for a best result.
                      type: object
                      required: [location, values]
                      properties:
                        location: {type: string, description: Where the job's spec has its node selector.}
                        values: *texts
                        trials: {type: integer, minimum: 1, description: How many samples auto-tuned tries.}
                        searchSpace: &pairs {type: object, additionalProperties: {type: string}}
                        selector: &selector
                          type: object
                          properties:
                            matchLabels: *pairs
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                required: [key, operator]
                                properties:
                                  key: {type: string}
                                  operator: {type: string}
                                  values: *texts
                    links:
                      description: A scenario for each node on each rail of a MultiNicNetwork, paired with the next.
                      type: object
                      required: [network]
                      properties:
                        network: {type: string}
                        selector: *selector
                        slowPercent: {type: integer, minimum: 0, maximum: 100}
                        minimum: {type: number, minimum: 0}
                        compareWithinRail: {type: boolean}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                unreadableLogs:
                  description: The pods whose logs are waited for, and when each first failed.
                  type: array
                  items:
                    type: object
                    required: [podUID, since]
                    properties:
                      podUID: {type: string}
                      since: {type: string, format: date-time}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                jobCompleted: {type: string}
                jobsFailed: {type: integer}
                lastFinishTime: {type: string, format: date-time}
                builds: *texts
                lastBuild: {type: string}
                hash:
                  description: Every job of the sweep.
                  type: array
                  items:
                    type: object
                    required: [build, hash, iterations, run]
                    properties:
                      hash: {type: string}
                      build: {type: string}
                      run: {type: string}
                      iterations: *pairs
                finished:
                  description: The jobs that will not be started again.
                  type: array
                  items:
                    type: object
                    required: [job, outcome]
                    properties:
                      job: {type: string}
                      outcome: {type: string}
                      message: {type: string}
                      digest: {type: string}
                      time: {type: string, format: date-time}
                results:
                  type: array
                  items:
                    type: object
                    required: [build, configID, configurations, repetitions, scenarioID, scenarios]
                    properties:
                      build: {type: string}
                      scenarioID: {type: string}
                      scenarios: *pairs
                      configID: {type: string}
                      configurations: *pairs
                      repetitions:
                        type: array
                        items:
                          type: object
                          required: [job, parseResult, performanceKey, performanceValue, pod, pushedTime, run]
                          properties:
                            run: {type: string}
                            job: {type: string}
                            pod: {type: string}
                            performanceKey: {type: string}
                            performanceValue: {type: string}
                            parseResult: {type: string}
                            pushedTime: {type: string}
                bestResults:
                  type: array
                  items:
                    type: object
                    required: [build, configurations, performanceKey, performanceValue, scenarioID]
                    properties:
                      build: {type: string}
                      scenarioID: {type: string}
                      configurations: *pairs
                      performanceKey: {type: string}
                      performanceValue: {type: string, description: The mean of the repetitions.}
                      repetitions: {type: integer}
                      min: {type: string}
                      max: {type: string}
                      standardDeviation: {type: string}
                tuning:
                  description: The trials of each auto-tuned case.
                  type: array
                  items:
                    type: object
                    required: [digest, job, trials]
                    properties:
                      job: {type: string}
                      digest: {type: string}
                      trials:
                        type: array
                        items:
                          type: object
                          required: [sample]
                          properties:
                            sample: *pairs
                            value: {type: string}
                            outcome: {type: string}
                            message: {type: string}
                            time: {type: string, format: date-time}
                slowLinks:
                  type: array
                  items:
                    type: object
                    properties:
                      rail: {type: string}
                      client: {type: string}
                      server: {type: string}
                      suspect: {type: string}
                      performanceValue: {type: string}
                      percentOfBest: {type: integer}
