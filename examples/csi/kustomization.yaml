resources: [driver.yaml]
configMapGenerator:
  - name: folders-driver
    files: [driver.py]
