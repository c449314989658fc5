package puppet

import (
	"context"
	"strings"

	"bridge/internal/action"
)

// A survey holds a play's hosts as the bastion knows them, for the commands that
// contact none. A host that would choose its own environment counts as in production.
type survey struct {
	*Action
	nodes  []*node
	failed map[string][]string // by the text of an error, the IDs of the hosts that have it
}

// newSurvey reads the code as it is on the disk.
func newSurvey(ctx context.Context, play *action.BoundPlay) (*survey, error) {
	a, err := Engine{}.newActionFrom(ctx, play, liveEnvironment)
	if err != nil {
		return nil, err
	}
	s := &survey{Action: a, failed: map[string][]string{}}
	a.askAhead(play.Matched)
	for _, h := range play.Matched {
		n, err := a.describe(h)
		if err == nil {
			err = a.setEnvironment(n)
		}
		if err != nil {
			text := strings.ReplaceAll(err.Error(), " "+strings.ToLower(h.Name), " HOST")
			s.failed[text] = append(s.failed[text], h.ID)
			continue
		}
		n.secrets, _ = a.store.For(n.secretOwner()) // the store reports its own problems
		_ = a.recall(n)                             // its turn reports an error
		s.nodes = append(s.nodes, n)
	}
	return s, nil
}
