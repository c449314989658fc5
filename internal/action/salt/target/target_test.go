package target_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"bridge/internal/action/salt/target"
	"bridge/internal/facts"
)

func given(data json.RawMessage) func(string) (map[string]any, error) {
	return func(string) (map[string]any, error) {
		mapping, _ := facts.Value(data).(map[string]any)
		return mapping, nil
	}
}

// The answers are those of mine.get under a real salt-master 3008.4.
func TestTargetsMatchAsUnderAMaster(t *testing.T) {
	var recorded struct {
		Nodegroups map[string]any
		Minions    []struct {
			ID             string
			Grains, Pillar json.RawMessage
		}
		Answers []struct {
			Type    string
			Target  any
			Matches []string
		}
	}
	data, err := os.ReadFile("testdata/master.json")
	if err := errors.Join(err, json.Unmarshal(data, &recorded)); err != nil || len(recorded.Answers) == 0 {
		t.Fatal("no answers:", err)
	}
	for _, answer := range recorded.Answers {
		parsed, invalid := target.Parse(answer.Target, answer.Type, target.Options{Nodegroups: recorded.Nodegroups, ExactPillar: true})
		var got []string
		for _, m := range recorded.Minions {
			if invalid != nil {
				break
			}
			holds, err := parsed.Match(target.Minion{ID: m.ID, Grains: given(m.Grains), Pillar: given(m.Pillar)})
			if err != nil {
				t.Fatal(err)
			} else if holds {
				got = append(got, m.ID)
			}
		}
		if !slices.Equal(got, answer.Matches) {
			t.Errorf("%s %q: got %v (%v), want %v", answer.Type, answer.Target, got, invalid, answer.Matches)
		}
	}
}

func TestUnknownGrainsMatterOnlyWhereTheyDecide(t *testing.T) {
	unknown := func(string) (map[string]any, error) { return nil, errors.New("unknown") }
	for text, want := range map[string]string{
		"G@a:b and db*":     "false <nil>",
		"G@a:b or web*":     "true <nil>",
		"G@a:b and web*":    "false unknown",
		"not G@a:b":         "false unknown",
		"db* or S@10.0.0.1": "false unknown",
	} {
		parsed, err := target.Parse(text, "compound", target.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(parsed.Match(target.Minion{ID: "web1", Grains: unknown})); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestTargetsThatAreRefused(t *testing.T) {
	groups := map[string]any{"webs": "web*", "g0": "a*"}
	for i := 1; i < 40; i++ {
		groups[fmt.Sprint("g", i)] = fmt.Sprintf("N@g%d or N@g%[1]d", i-1)
	}
	for text, want := range map[string]string{
		"":                              "it ends where a target should follow",
		"a* b*":                         `"b*" is out of place`,
		"N@wbes":                        `did you mean "webs"?`,
		"R@%cluster":                    "bridge does not support this kind of target: R@",
		"S@10.0.0.1/8":                  "neither an address nor a network",
		"N@g39":                         "more than 10000 words",
		strings.Repeat("( ", 1_000_000): "more than 10000 words",
	} {
		if _, err := target.Parse(text, "compound", target.Options{Nodegroups: groups}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", text, err, want)
		}
	}
}
