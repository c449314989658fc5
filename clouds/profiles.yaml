# Public clouds by the names that `profile:` knows them by: where each logs in,
# its regions, and what else a listing depends on. The URLs and regions are
# those that openstacksdk 4.27.0 gives.
auro:
  auth: {auth_url: "https://api.van2.auro.io:5000/v3", user_domain_name: Default, project_domain_name: Default}
  regions: [RegionOne]
betacloud: {auth_url: "https://api-1.betacloud.de:5000", regions: [betacloud-1]}
binero: {auth_url: "https://auth.binero.cloud:5000/v3", regions: [europe-se-1]}
bluebox: {regions: [RegionOne]}
catalyst: {auth_url: "https://api.cloud.catalyst.net.nz:5000/v2.0", regions: [nz-por-1, nz_wlg_2]}
citycloud:
  auth_url: "https://{region_name}.citycloud.com:5000/v3/"
  regions: [Buf1, Fra1, Sto2, Kna1, dx1, tky1]
conoha: {auth_url: "https://identity.{region_name}.conoha.io", regions: [sin1, sjc1, tyo1], identity_api_version: 2}
dreamcompute: {auth_url: "https://iad2.dream.io:5000", regions: [RegionOne]}
elastx: {auth_url: "https://ops.elastx.cloud:5000/v3", regions: [se-sto]}
entercloudsuite: {auth_url: "https://api.entercloudsuite.com/", regions: [it-mil1, nl-ams1, de-fra1]}
fuga:
  auth: {auth_url: "https://identity.api.fuga.io:5000", user_domain_name: Default, project_domain_name: Default}
  regions: [cystack]
ibmcloud: {auth_url: "https://identity.open.softlayer.com", regions: [london]}
internap:
  auth_url: https://identity.api.cloud.inap.com
  regions: [ams01, da01, nyj01, sin01, sjc01]
  floating_ip_source: None
limestonenetworks:
  auth_url: https://auth.cloud.lstn.net:5000/v3
  regions:
    - name: us-dfw-1
      values:
        networks:
          - &internet {name: Public Internet, routes_externally: true, default_interface: true}
          - {name: DDoS Protected, routes_externally: true}
          - &private {name: Private Network (10.0.0.0/8 only)}
          - &floating {name: Private Network (Floating Public)}
    - name: us-slc
      values: {networks: [*internet, *private, *floating]}
otc: {auth_url: "https://iam.{region_name}.otc.t-systems.com/v3", regions: [eu-de, eu-nl]}
otc-swiss: {auth_url: "https://iam-pub.eu-ch2.sc.otc.t-systems.com/v3", regions: [eu-ch2]}
# openstacksdk fetches this one from https://ovhcloud.com, and so does bridge for a
# cloud that names no region. The rest spares the others that request.
ovh:
  regions_url: https://ovhcloud.com
  auth: {auth_url: "https://auth.cloud.ovh.net/", user_domain_name: Default, project_domain_name: Default}
  regions: [BHS, BHS1, BHS3, BHS5, DE, DE1, GRA, GRA1, GRA5, GRA7, SBG, SBG1, SBG5, UK, UK1, WAW, WAW1, SYD1, SGP1]
  floating_ip_source: None
ovh-us:
  auth: {auth_url: "https://auth.cloud.ovh.us/", user_domain_name: Default, project_domain_name: Default}
  regions: [US-EAST-VA-1, US-WEST-OR-1, US-EAST-VA, US-WEST-OR]
  floating_ip_source: None
rackspace:
  auth_url: https://identity.api.rackspacecloud.com/v2.0/
  regions: [DFW, HKG, IAD, ORD, SYD, LON]
  compute_service_name: cloudServersOpenStack
  has_network: false
  floating_ip_source: None
switchcloud: {auth_url: "https://identity.compute.cloud.switch.ch/v3", regions: [zhw, zhc]}
switchengines: {auth_url: "https://keystone.cloud.switch.ch:5000/v3", regions: [LS, ZH]}
ultimum: {auth_url: "https://console.ultimum-cloud.com:5000/", regions: [RegionOne]}
unitedstack: {auth_url: "https://identity.api.ustack.com/v3", regions: [bj1, gd1], floating_ip_source: None}
vexxhost: {profile: "https://vexxhost.com"}
zetta: {auth_url: "https://identity.api.zetta.io/v3", regions: [no-osl1]}
