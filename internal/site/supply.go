package site

import (
	"context"

	"bridge/internal/record"
)

// Supply describes the generation's ref, if it has one: its commits, and what its checkouts lack.
func (g *Generation) Supply(ctx context.Context) (s record.Supply, err error) {
	if g.Tree == nil {
		return s, nil
	}
	for _, c := range g.Tree.Checkouts {
		s.From = append(s.From, record.Source{Repository: c.Repository(), Commit: c.Commit, MergedWith: c.Onto})
	}
	s.Lacking, s.Uninstalled = g.Tree.Lacking, g.Tree.Uninstalled
	s.Withheld, err = g.Tree.Withheld(ctx)
	return s, err
}
