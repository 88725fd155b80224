# A schema with most keywords. Install it on both clusters, and give compare_manifests.py the folder `objects`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: samples.compare.example.com}
spec:
  group: compare.example.com
  names: {kind: Sample, plural: samples}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .spec.selector}
    selectableFields: [{jsonPath: .spec.colour}, {jsonPath: .spec.replicas}, {jsonPath: .spec.paused}]
    additionalPrinterColumns: [{name: Colour, type: string, jsonPath: .spec.colour, priority: 1}]
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          metadata: {type: object, properties: {name: {type: string, maxLength: 20}}}
          status: {type: object, properties: {replicas: {type: integer}}}
          spec:
            type: object
            required: [colour]
            x-kubernetes-validations:
            - {rule: '!has(self.low) || !has(self.high) || self.low <= self.high', fieldPath: .low, reason: FieldValueForbidden}
            - {rule: self.colour == oldSelf.colour, messageExpression: '"it was " + oldSelf.colour'}
            properties:
              colour: {type: string, enum: [red, blue]}
              replicas: {type: integer, format: int32, default: 1}
              paused: {type: boolean}
              selector: {type: string}
              low: {type: integer, minimum: 0, exclusiveMinimum: true, multipleOf: 5}
              high: {type: integer, format: int64, maximum: 100, exclusiveMaximum: true}
              ratio: {type: number, minimum: 0.5, maximum: 99.5, multipleOf: 0.5}
              level: {type: integer, enum: [1, 2, 3]}
              word: {type: string, minLength: 2, maxLength: 8, pattern: '^[a-z]+$'}
              note: {type: string, nullable: true, default: none}
              port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '^\d+%$'}
              free: {x-kubernetes-preserve-unknown-fields: true}
              partly: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: integer}}}
              tags: {type: array, minItems: 1, maxItems: 2, x-kubernetes-list-type: set, items: {type: string}}
              grid: {type: array, items: {type: array, items: {type: integer, minimum: 1}}}
              weights: {type: object, minProperties: 1, maxProperties: 2, additionalProperties: {type: integer, maximum: 10}}
              nested: {type: object, default: {}, properties: {depth: {type: integer, default: 2}}}
              parts:
                type: array
                maxItems: 4
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name, port]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, maxLength: 10}
                    port: {type: integer, default: 80}
                    size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf, message: may only grow}]}
              source:
                type: object
                oneOf: [{required: [file]}, {required: [url]}]
                not: {properties: {file: {enum: [x]}}, required: [file]}
                properties: {file: {type: string}, url: {type: string, format: uri}}
              either: {type: string, anyOf: [{pattern: ^a}, {minLength: 5}], allOf: [{maxLength: 9}, {pattern: '[a-z]$'}]}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              formats:
                type: object
                properties:
                  byte: {type: string, format: byte}
                  cidr: {type: string, format: cidr}
                  date: {type: string, format: date}
                  date-time: {type: string, format: date-time}
                  duration: {type: string, format: duration, x-kubernetes-validations: [{rule: self < duration('2h')}]}
                  email: {type: string, format: email}
                  hostname: {type: string, format: hostname}
                  ipv4: {type: string, format: ipv4}
                  ipv6: {type: string, format: ipv6}
                  k8s-long-name: {type: string, format: k8s-long-name}
                  k8s-short-name: {type: string, format: k8s-short-name}
                  mac: {type: string, format: mac}
                  uuid: {type: string, format: uuid}
