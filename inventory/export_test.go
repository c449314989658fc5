package inventory

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTheListIsWrittenAsAnEncoderWould(t *testing.T) {
	for _, hosts := range []string{
		"all:",
		`{all: {vars: {deep: {list: [1, {}, [], "<é\u2028>"], none: ~}}}, _meta: {hosts: {b: }}, Web: {hosts: {a: {k: !unsafe "{{ x }}"}}}, empty: }`,
		"bare",
	} {
		s := siteWith(t, "hosts", hosts)
		inv := s.load()
		var got, want strings.Builder
		encoder := json.NewEncoder(&want)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		s.check(encoder.Encode(inv.AnsibleList()))
		s.check(inv.WriteAnsibleList(&got))
		s.equal(got.String(), want.String())
	}
}
