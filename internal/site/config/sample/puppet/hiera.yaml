# Public data, which every host receives. A host's secrets are looked up first.
version: 5
defaults: {datadir: data, data_hash: yaml_data}
hierarchy:
  - {name: Each host, path: "nodes/%{trusted.certname}.yaml"}
  - {name: All hosts, path: common.yaml}
