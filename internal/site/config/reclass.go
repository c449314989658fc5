package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"bridge/internal/site/reclass"
	"bridge/internal/yaml11"
)

// Reclass holds reclass's own options, as reclass spells them. A nil *bool is true.
type Reclass struct {
	StorageType      storageType `yaml:"storage_type"`
	InventoryBaseURI string      `yaml:"inventory_base_uri" path:""`
	NodesURI         string      `yaml:"nodes_uri"`
	ClassesURI       string      `yaml:"classes_uri"`
	ComposeNodeName  bool        `yaml:"compose_node_name"`
	PropagatePillar  bool        `yaml:"propagate_pillar_data_to_reclass"`

	ClassMappings              []classMapping `yaml:"class_mappings"`
	ClassMappingsMatchPath     bool           `yaml:"class_mappings_match_path"`
	IgnoreClassNotFound        bool           `yaml:"ignore_class_notfound"`
	IgnoreClassNotFoundRegexp  []string       `yaml:"ignore_class_notfound_regexp"`
	IgnoreClassNotFoundWarning *bool          `yaml:"ignore_class_notfound_warning"`

	DefaultEnvironment  string `yaml:"default_environment"`
	AutomaticParameters *bool  `yaml:"automatic_parameters"`
	ScalarParameters    string `yaml:"scalar_parameters"`

	AllowScalarOverDict      bool  `yaml:"allow_scalar_over_dict"`
	AllowScalarOverList      bool  `yaml:"allow_scalar_over_list"`
	AllowListOverScalar      bool  `yaml:"allow_list_over_scalar"`
	AllowDictOverScalar      bool  `yaml:"allow_dict_over_scalar"`
	AllowNoneOverride        bool  `yaml:"allow_none_override"`
	StrictConstantParameters *bool `yaml:"strict_constant_parameters"`
	IgnoreOverwrittenMissing *bool `yaml:"ignore_overwritten_missing_references"`

	InventoryIgnoreFailedNode   bool `yaml:"inventory_ignore_failed_node"`
	InventoryIgnoreFailedRender bool `yaml:"inventory_ignore_failed_render"`
	GroupErrors                 bool `yaml:"group_errors"` // accepted; a node always stops at its first error

	Delimiter          string    `yaml:"delimiter"`
	EscapeCharacter    string    `yaml:"escape_character"`
	OverridePrefix     string    `yaml:"dict_key_override_prefix"`
	ConstantPrefix     string    `yaml:"dict_key_constant_prefix"`
	ReferenceSentinels sentinels `yaml:"reference_sentinels"`
	ExportSentinels    sentinels `yaml:"export_sentinels"`

	// Older names of ignore_class_notfound_regexp and compose_node_name.
	IgnoreClassRegexp []string `yaml:"ignore_class_regexp"`
	AddSubdirToNode   bool     `yaml:"add_subdir_to_node"`

	// These change no node: they place reclass's own code, shape what its command
	// prints, or are read by nothing.
	SourcePath          any `yaml:"reclass_source_path"`
	Output              any `yaml:"output"`
	PrettyPrint         any `yaml:"pretty_print"`
	NoRefs              any `yaml:"no_refs"`
	ApplicationsPostfix any `yaml:"applications_postfix"`
	ExportsURI          any `yaml:"exports_uri"`
	MisspeltMissing     any `yaml:"ignore_overwritten_missing_reference"`

	// These belong to forks of reclass, and are accepted only while they are off.
	GlobalClassRegexp       []string `yaml:"global_class_regexp"`
	AllowAdapterEnvOverride bool     `yaml:"allow_adapter_env_override"`
}

// DecodeYAML refuses the options that bridge knows and does not honour.
func (r *Reclass) DecodeYAML(n *yaml11.Node) error {
	type keys Reclass // without this method
	if err := n.Decode((*keys)(r)); err != nil {
		return err
	}
	for key, on := range map[string]bool{"global_class_regexp": len(r.GlobalClassRegexp) > 0, "allow_adapter_env_override": r.AllowAdapterEnvOverride} {
		if on {
			return n.Get(key).Errorf("%s is not in reclass 1.7.0, whose rules bridge follows; put the classes and the environment in the nodes' files, and remove it", key)
		}
	}
	return nil
}

// Options returns the settings in the form that reclass.Open takes.
func (r *Reclass) Options() reclass.Options {
	off := func(b *bool) bool { return b != nil && !*b }
	opts := reclass.Options{
		NodesDir:         r.folder(cmp.Or(r.NodesURI, "nodes")),
		ClassesDir:       r.folder(cmp.Or(r.ClassesURI, "classes")),
		ComposeNodeName:  r.ComposeNodeName || r.AddSubdirToNode,
		Propagate:        r.PropagatePillar,
		MapByPath:        r.ClassMappingsMatchPath,
		QuietOptional:    off(r.IgnoreClassNotFoundWarning),
		Environment:      r.DefaultEnvironment,
		NoAutomatic:      off(r.AutomaticParameters),
		ScalarOverDict:   r.AllowScalarOverDict,
		ScalarOverList:   r.AllowScalarOverList,
		ListOverScalar:   r.AllowListOverScalar,
		DictOverScalar:   r.AllowDictOverScalar,
		NullOverAny:      r.AllowNoneOverride,
		LenientConstants: off(r.StrictConstantParameters),
		StrictReferences: off(r.IgnoreOverwrittenMissing),
		SkipBadNodes:     r.InventoryIgnoreFailedNode,
		SkipBadExports:   r.InventoryIgnoreFailedRender,
		Syntax: reclass.Syntax{
			Reference: r.ReferenceSentinels, Query: r.ExportSentinels,
			Delimiter: r.Delimiter, Escape: r.EscapeCharacter, Override: r.OverridePrefix, Constant: r.ConstantPrefix,
		},
	}
	if !strings.EqualFold(r.ScalarParameters, "false") { // how reclass spells its default
		opts.EarlyKey = r.ScalarParameters
	}
	for _, m := range r.ClassMappings {
		opts.ClassMappings = append(opts.ClassMappings, string(m))
	}
	if r.IgnoreClassNotFound {
		opts.OptionalClasses = r.IgnoreClassNotFoundRegexp
		if len(opts.OptionalClasses) == 0 {
			opts.OptionalClasses = r.IgnoreClassRegexp
		}
		if len(opts.OptionalClasses) == 0 {
			opts.OptionalClasses = []string{".*"}
		}
	}
	return opts
}

// Private returns the folders that hold reclass's data, which never ship as code.
func (r *Reclass) Private() []string {
	opts := r.Options()
	return []string{r.folder("."), opts.NodesDir, opts.ClassesDir}
}

// folder returns a path that starts at the base as an absolute one.
func (r *Reclass) folder(path string) string {
	base := cmp.Or(r.InventoryBaseURI, "/etc/reclass")
	return (&Config{File: filepath.Join(base, "reclass-config.yml")}).Abs(path)
}

type storageType string

func (s *storageType) UnmarshalText(text []byte) error {
	if *s = storageType(text); *s != "yaml_fs" {
		return fmt.Errorf("bridge reads only yaml_fs, not %q; check the model out into a folder and name it in inventory_base_uri", text)
	}
	return nil
}

type classMapping string

func (m *classMapping) UnmarshalText(text []byte) error {
	*m = classMapping(text)
	return reclass.CheckMapping(string(text))
}

type sentinels [2]string

func (s *sentinels) DecodeYAML(n *yaml11.Node) error {
	if len(n.Items) != 2 || n.Items[0].Text == "" || n.Items[1].Text == "" {
		return n.Errorf("sentinels are an opening and a closing mark; write a pair such as ['${', '}']")
	}
	*s = sentinels{n.Items[0].Text, n.Items[1].Text}
	return nil
}
