package clouds

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"bridge/internal/yaml11"
)

// settings are the keys of a cloud, a profile or a region's values, by their
// canonical names and with those under auth: lifted out. So laying one over
// another merges auth by key and replaces all else, as openstacksdk does.
type settings map[string]*yaml11.Node

var synonyms = map[string]string{
	"auth_plugin": "auth_type", "auth_token": "token", "cloud": "profile", "default_domain_id": "default_domain",
	"tenant_id": "project_id", "tenant_name": "project_name", "timeout": "api_timeout", "user_name": "username",
}

func canonical(key string) string {
	key = strings.ReplaceAll(key, "-", "_")
	if rest, ok := strings.CutPrefix(key, "volume_"); ok {
		return "block_storage_" + rest
	}
	return cmp.Or(synonyms[key], key)
}

func wantMapping(name string, n *yaml11.Node) error {
	if n.Kind != yaml11.Map && n.Kind != yaml11.Null {
		return n.Errorf("%s is %s; write it as key: value lines", name, n.Kind)
	}
	return nil
}

func flatten(name string, n *yaml11.Node) (settings, error) {
	auth := n.Get("auth")
	if err := cmp.Or(wantMapping(name, n), wantMapping("auth", auth)); err != nil {
		return nil, err
	}
	s := settings{}
	for _, p := range slices.Concat(n.Pairs, auth.Pairs) {
		if p.Value.Kind != yaml11.Null && p.Key.Text != "auth" {
			s[canonical(p.Key.Text)] = p.Value
		}
	}
	return s, nil
}

// overlay returns layers as one; later ones win.
func overlay(layers ...settings) settings {
	s := settings{}
	for _, layer := range layers {
		maps.Copy(s, layer)
	}
	return s
}

func (s settings) text(key string) string {
	if n := s[key]; n != nil {
		return n.Text
	}
	return ""
}

func (s settings) only(keys ...string) settings {
	some := settings{}
	for _, key := range keys {
		if n := s[key]; n != nil {
			some[key] = n
		}
	}
	return some
}

// located reports whether the settings say where a cloud is.
func (s settings) located() bool { return s.text("auth_url") != "" || s.text("profile") != "" }

// decode fills a struct by its yaml tags. Other keys are for other programs.
func (s settings) decode(out any) error {
	known := &yaml11.Node{Kind: yaml11.Map}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(out).Elem()) {
		key := field.Tag.Get("yaml")
		if key != "" && s[key] != nil {
			known.Pairs = append(known.Pairs, yaml11.Pair{Key: &yaml11.Node{Text: key}, Value: s[key]})
		}
	}
	return known.Decode(out)
}
