apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: websites.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {plural: websites, singular: website, kind: Website, shortNames: [site]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .status.url}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [text]
              properties:
                text: {type: string, description: What the site's one page says.}
                replicas:
                  type: integer
                  minimum: 0
                  default: 1
                  x-kubernetes-validations:
                    - {rule: self <= oldSelf + 5, message: add at most five replicas at a time}
            status:
              type: object
              properties:
                url: {type: string}
                readyReplicas: {type: integer}
