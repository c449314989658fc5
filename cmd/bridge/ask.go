package main

import (
	"context"
	"fmt"
	"strings"

	"bridge/internal/deploy"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// ask puts a question to a host. A question has no log, so if it fails, the end of the host's output is shown.
func (a *app) ask(ctx context.Context, gen *site.Generation, q deploy.Question) (runner.Result, error) {
	const shown = 20
	q.Engines = engines
	result, err := deploy.Ask(ctx, gen, q)
	if output := strings.TrimSpace(result.LastLines); output != "" && !result.Status.OK() {
		all := strings.Split(output, "\n")
		for _, line := range all[max(0, len(all)-shown):] {
			fmt.Fprintln(a.stderr, plain.Line(q.Host.ID+": "+line))
		}
	}
	return result, gen.Masked(err)
}
