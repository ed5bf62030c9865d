# The names that Magnum's forms use for labels.

# The fields of a cluster template that count as labels, each with the other names that the client, Ansible and Terraform have for it.
fields:
  apiserver_port: []
  cluster_distro: []
  coe: []
  dns_nameserver: [dns_nameservers]
  docker_storage_driver: []
  docker_volume_size: []
  driver: []
  external_network_id: [external_network]
  fixed_network: []
  fixed_subnet: []
  flavor_id: [flavor]
  floating_ip_enabled: [is_floating_ip_enabled]
  http_proxy: []
  https_proxy: []
  image_id: [image]
  insecure_registry: []
  keypair_id: [keypair]
  master_flavor_id: [master_flavor]
  master_lb_enabled: [is_master_lb_enabled]
  network_driver: []
  no_proxy: []
  registry_enabled: [is_registry_enabled]
  server_type: []
  tls_disabled: [is_tls_disabled]
  volume_driver: []

# Fields that are so common in other YAML that they are no sign of a cluster template.
genericFields: [image, driver]

# Fields that hold text but read like switches. People write false to mean that they are not set.
falseMeansUnset: [insecure_registry]

# The rows of a table whose names are long enough to be wrapped in a narrow terminal.
longRows:
  [labels_overridden, labels_skipped, labels_added, cluster_template_id, docker_storage_driver,
   insecure_registry, external_network_id, floating_ip_enabled, master_lb_enabled, docker_volume_size]

# The client's flags that take no argument. Each sets the field of its own name to true.
switches:
  [tls_disabled, registry_enabled, master_lb_enabled, floating_ip_enabled, merge_labels,
   public, hidden, visible, debug, insecure, fit_width, print_empty, noindent]

# The client's flags that set another field to false.
offSwitches:
  floating_ip_disabled: floating_ip_enabled
  master_lb_disabled: master_lb_enabled

# Labels whose names are also common as the names of node labels, as in --node-labels=a=b,availability_zone=c.
nodeLabels: [availability_zone]

# The variables of heat-params that are not simply a label's name in upper case.
heatVariables:
  cluster_subnet_cidr: fixed_subnet_cidr
  insecure_registry_url: insecure_registry
  kube_api_port: apiserver_port
  kube_version: kube_tag
  pods_network_cidr: pod_network_cidr
  portal_network_cidr: service_cluster_ip_range

# The variables that only heat-params has: credentials, and what differs by cluster or by node. Their values are never read.
heatOnly: "^(?:arch|password|username|instance_name|trust_id|trustee_\\w+|auth_url|magnum_url|region_name|ca_key|verify_ca|\
  kube_(?:master|node|node_public)_ip|kube_api_(?:public|private)_address|kube_service_account_\\w+|etcd_server_ip|etcd_discovery_url|\
  docker_volume|etcd_volume|cluster_uuid|nodegroup_(?:name|role))$"
