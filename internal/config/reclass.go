package config

// Reclass holds reclass's own options, as reclass spells them.
type Reclass struct {
	InventoryBaseURI string `yaml:"inventory_base_uri" path:""`
	NodesURI         string `yaml:"nodes_uri"`
	ClassesURI       string `yaml:"classes_uri"`
	PropagatePillar  bool   `yaml:"propagate_pillar_data_to_reclass"`
}

// Private returns the folders that hold reclass's data, which never ship as code.
func (r *Reclass) Private() []string { return []string{r.InventoryBaseURI} }
