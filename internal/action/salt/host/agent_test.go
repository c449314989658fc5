package host

import (
	"encoding/json"
	"testing"
)

func TestAStateThatKeepsTheMinionIsNamed(t *testing.T) {
	for key, want := range map[string]string{
		"service_|-salt-minion_|-salt-minion_|-running":    "service.running[salt-minion] in base keeps salt-minion on",
		"service_|-minion_|-salt-minion.service_|-running": "service.running[minion] in base keeps salt-minion on",
		"service_|-salt-minion_|-salt-minion_|-dead":       "",
		"service_|-salt-minion_|-nginx_|-running":          "",
	} {
		o := &Outcome{Local: json.RawMessage(`{"` + key + `": {"result": true, "__sls__": "base"}}`)}
		if _, states := judge(o, false); agentOf(o, states) != want {
			t.Errorf("%s: got %q, want %q", key, agentOf(o, states), want)
		}
	}
}
