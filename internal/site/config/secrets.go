package config

// Secrets says where secrets are and how to decrypt them.
type Secrets struct {
	Dir               string   `yaml:"dir" path:""`
	AgeIdentity       string   `yaml:"age_identity" path:""`
	EyamlKey          string   `yaml:"eyaml_key" path:""`
	VaultPasswordFile string   `yaml:"vault_password_file" path:""`
	PublicKeys        []string `yaml:"public_keys"`
	TrustCloudGroups  *bool    `yaml:"trust_cloud_groups"`
}

// DistrustsCloudGroups reports whether a group from a server's metadata or tags never brings it secrets.
func (s Secrets) DistrustsCloudGroups() bool {
	return s.TrustCloudGroups != nil && !*s.TrustCloudGroups
}
