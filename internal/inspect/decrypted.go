package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"bridge/internal/action"
	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/inventory"
)

// DecryptedFiles returns, by host ID, the files of the code whose encrypted
// values the configured plays send.
func DecryptedFiles(ctx context.Context, g *site.Generation, engines action.Engines) (map[string][]secrets.File, error) {
	all := map[string][]secrets.File{}
	for _, play := range g.ConfiguredPlays() {
		decrypter, ok := engines[play.Kind].(action.Decrypter)
		if !ok {
			continue
		}
		var problem error
		whole := &action.BoundPlay{Generation: g, GenerationOf: func(h *inventory.Host) (*site.Generation, error) { return g.For(ctx, h) }}
		whole.ByGeneration(play, play.Matched, func(theirs *action.BoundPlay, err error) {
			if err != nil {
				g.Warn(fmt.Sprintf("the encrypted values in the code are not listed for %s, or for any other host whose ref fails: %v", theirs.Targets[0].ID, err))
				return
			}
			theirs.Matched = theirs.Targets
			sent, err := decrypter.Decrypts(ctx, theirs)
			problem = cmp.Or(problem, err)
			addFiles(all, sent)
		})
		if problem != nil {
			return nil, problem
		}
	}
	return all, nil
}

// addFiles adds the files that each host does not have yet.
func addFiles(all, more map[string][]secrets.File) {
	for id, files := range more {
		for _, f := range files {
			if !slices.Contains(secrets.Names(all[id]), f.Name) {
				all[id] = append(all[id], f)
			}
		}
	}
}
