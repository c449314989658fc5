package salt

import (
	"context"
	"encoding/json"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/inventory"
	"bridge/playbooks"
)

// Confides implements action.Confider. All of a pillar counts.
func (Engine) Confides(ctx context.Context, play *action.BoundPlay, to map[*inventory.Host]action.Confided) error {
	p, err := OpenPillars(play.Generation)
	if err != nil {
		return err
	}
	var asked Env
	if options, ok := play.Action.(*playbooks.Salt); ok {
		asked = Env{Saltenv: options.Saltenv, Pillarenv: options.Pillarenv}
	}
	for _, h := range play.Matched {
		pillar, err := p.guess(ctx, h, asked)
		if err != nil {
			to[h].Doubt(err)
			continue
		}
		confide(to[h], "the pillar's ", pillar.Data)
		audiences, err := p.minions.audiencesOf(p.minions.trusted(h))
		for _, audience := range audiences {
			to[h]["the mine's entries for "+audience] = ""
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Confides implements action.Confider.
func (OrchestrateEngine) Confides(ctx context.Context, play *action.BoundPlay, to map[*inventory.Host]action.Confided) error {
	return Engine{}.Confides(ctx, play, to)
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
