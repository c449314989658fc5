package site

import (
	"fmt"
	"time"

	"bridge/internal/record"
	"bridge/internal/site/config"
)

// ReadState returns each host's last results. If state_dir is older than the logs, it adds the later runs from those.
func ReadState(cfg *config.Config) (*record.State, error) {
	state, err := record.ReadState(cfg.StateDir)
	if err == nil && state.IsBehind(cfg.StateDir, cfg.LogDir) {
		catchUp(cfg, state)
	}
	return state, err
}

// UpdateState lets change edit the hosts' last results. If state_dir has been restored from a backup,
// it first adds the later runs from the logs, and forgets all inputs so that --changed applies every host.
func (s *Site) UpdateState(change func(*record.State)) error {
	var problem error
	err := record.UpdateState(s.StateDir, s.Warn, func(state *record.State) {
		if state.IsBehind(s.StateDir, s.LogDir) {
			s.Warn(fmt.Sprintf("%s is older than the logs, as after a restore, so bridge has taken the later results from them, and --changed applies every host", s.StateDir))
			problem = s.Inputs.ForgetAll()
			catchUp(s.Config, state)
		}
		if change(state); problem == nil {
			state.Advance(s.StateDir, s.LogDir, time.Now())
		}
	})
	if err != nil {
		return err
	}
	return problem
}

func catchUp(cfg *config.Config, state *record.State) {
	books, _ := ConfiguredPlaybooks(cfg) // without them, each result counts as that of an unlisted one
	keys := map[string]string{}
	for _, book := range books {
		keys[book.Name] = book.StateKey
	}
	state.CatchUp(cfg.LogDir, keys)
}
