# Secrets for every host. Those of a group go in group_vars/GROUP.yaml, and those
# of one host in host_vars/NAME.yaml. Manifests read them with lookup().
{}
