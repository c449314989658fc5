version: 5
hierarchy:
  - name: Nodes, systems and the rest
    paths:
      - nodes/%{trusted.certname}.yaml
      - os/%{facts.os.family}.yaml
      - size.yaml # the benchmark writes it
      - common.yaml
