package orchestration

import (
	"fmt"
	"strings"
	"testing"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/yaml11"
)

func TestStepsAreReadAndOrdered(t *testing.T) {
	for meta, want := range map[string]string{
		"{b: {priority: 2}, c: ~, a: {priority: 2}, d: {priority: '1', batch: 10%}}":     "[f.d (priority 1, batch 10%) f.a (priority 2) f.b (priority 2) f.c (priority 10000)]",
		"{a: {priority: 1, require: [{salt: f.c}]}, b: {priority: 2}, c: {priority: 3}}": "[f.c (priority 3) f.a (priority 1, requires f.c) f.b (priority 2)]",

		"{a: {require: [f.b]}, b: {require: [f.c]}, c: {require: [f.b]}}": "cycle (f.b -> f.c -> f.b)",
		"{a: {require: [{salt: other.server}]}}":                          "not a step; add its formula",
		"{a: {require: [{file: x}]}}":                                     "requires a file state",
		"{a: {priority: soon}}":                                           "priority is not a number",
		"{a: {batch: 0}}":                                                 "not a batch size",
		"{a: 5}":                                                          "not a mapping",
	} {
		roles, err := yaml11.Parse("test", []byte(meta))
		if err != nil {
			t.Fatal(err)
		}
		got, err := planOf(pydata.MapFromYAML(roles))
		if err == nil && fmt.Sprint(got) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want %s", meta, got, err, want)
		}
	}
}

func planOf(roles *pydata.Map) ([]roleStep, error) {
	steps := map[string]roleStep{}
	for role, entry := range roles.All {
		step, err := (&Play{}).readStep(roleStep{formula: "f", Priority: defaultPriority}, role, entry)
		if err != nil {
			return nil, err
		}
		steps[step.Name] = step
	}
	return order(steps)
}
