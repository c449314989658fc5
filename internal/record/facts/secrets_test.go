package facts_test

import (
	"encoding/json"
	"slices"
	"testing"

	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
)

func TestOnlyTheSecretsOfATextAreKept(t *testing.T) {
	s := &facts.Store{Mask: &mask.Masker{}}
	s.Mask.Add("example-one", "example two", "12345678", "example key\n==\nexample end")
	for data, want := range map[string][]string{
		`{"a": "listen 80\npassword example-one\n"}`: {"example-one"},
		`["example-one:example two!", 12345678]`:     {"12345678", "example two", "example-one"},
		`"example two example-one"`:                  {"example two example-one"}, // it cannot tell which space is the secret's
		`"key: example key\n==\nexample end\n"`:      {"example key\n==\nexample end"},
		`"example-one"`:                              {"example-one"},
		`{"plain": 1}`:                               nil,
	} {
		if got := s.SecretsIn(json.RawMessage(data)); !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", data, got, want)
		}
	}
}
