package inspect

import (
	"context"
	"slices"

	"bridge/internal/action"
	"bridge/internal/secrets"
	"bridge/internal/site"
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
		sent, err := decrypter.Decrypts(ctx, &action.Play{Play: play, Generation: g})
		if err != nil {
			return nil, err
		}
		for id, files := range sent {
			for _, f := range files {
				if !slices.Contains(secrets.Names(all[id]), f.Name) {
					all[id] = append(all[id], f)
				}
			}
		}
	}
	return all, nil
}
