# Every list. The test fills in the capitals.
profiles:
  - name: identity
    projects:
      - {name: lay-project, description: For the layout, domain: default, state: STATE}
    roles:
      - {name: lay-role, state: STATE}
    user_roles:
      - {role: lay-role, user: demo, project: lay-project, state: STATE}
    flavors:
      - {name: lay-flavor, ram: 768, vcpus: 2, disk: 3, state: STATE}
  - name: access
    keypairs:
      - name: lay-keys
        state: STATE
        public_key: |
          ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f first

          ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f second
    security_groups_rules:
      - {security_group: lay-group, protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: 0.0.0.0/0, state: STATE}
      - {security_group: lay-group, protocol: icmp, ethertype: IPv6, remote_ip_prefix: "::/0", state: STATE}
      - {security_group: lay-group, protocol: udp, port_range_min: 1, port_range_max: 65535, remote_group: lay-group, state: STATE}
      - {security_group: lay-group, direction: egress, ethertype: IPv6, state: absent}
    security_groups:
      - {name: lay-group, description: For the layout, state: STATE}
clouds:
  - name: admin
    profiles: [identity, access]
  - name: demo-one
    oscc_cloud: demo
    region_name: RegionOne
    profiles: [access]
    routers:
      - {name: lay-router, network: public, interfaces: [lay-subnet], state: STATE}
    subnets:
      - {name: lay-subnet, network_name: lay-network, cidr: 10.9.0.0/24, state: STATE}
    networks:
      - {name: lay-network, state: STATE}
    images:
      - {name: lay-file, filename: disk.img, state: STATE}
      - {name: lay-download, filename: fetched.img, download_image_url: "URL", download_image_dest: fetched.img, state: STATE}
