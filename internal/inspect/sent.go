package inspect

import (
	"slices"

	"bridge/internal/action"
	"bridge/internal/site"
)

// SentFiles returns, by host ID, the files of the secrets folder that plays of
// the configured playbooks send by name.
func SentFiles(g *site.Generation, engines action.Engines) (map[string][]string, error) {
	all := map[string][]string{}
	books, _ := site.ConfiguredPlaybooks(g.Config) // a site that says nothing of what to run has no such plays
	for _, book := range books {
		plays, err := g.Plan(book)
		if err != nil {
			return nil, err
		}
		for _, play := range plays {
			sender, ok := engines[play.Kind].(action.Sender)
			if !ok {
				continue
			}
			sent, err := sender.Sends(&action.BoundPlay{MatchedPlay: play, Generation: g})
			if err != nil {
				return nil, err
			}
			for id, names := range sent {
				for _, name := range names {
					if !slices.Contains(all[id], name) {
						all[id] = append(all[id], name)
					}
				}
			}
		}
	}
	return all, nil
}
