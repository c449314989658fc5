package salt

import (
	"context"
	"encoding/json"

	"bridge/internal/action"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/inventory"
)

// Confides implements action.Confider. Every value of a pillar counts as a secret.
func (Engine) Confides(ctx context.Context, play *action.BoundPlay, to map[*inventory.Host]action.Confided) error {
	m, err := open(play.Generation)
	if err != nil {
		return err
	}
	options := optionsOf(play)
	for _, h := range play.Matched {
		made, err := m.pillars.Guess(ctx, h, pillar.Env{Saltenv: options.Saltenv, Pillarenv: options.Pillarenv})
		if err != nil {
			to[h].Doubt(err)
			continue
		}
		confide(to[h], "the pillar's ", made.Data)
		audiences, err := m.minions.Audiences(h)
		for _, audience := range audiences {
			to[h]["the mine's entries for "+audience] = ""
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func confide(to action.Confided, prefix string, data *pydata.Map) {
	for key, value := range data.All {
		if inner, ok := value.(*pydata.Map); ok {
			confide(to, prefix+key+":", inner)
		} else {
			text, _ := json.Marshal(value)
			to[prefix+key] += string(text)
		}
	}
}
