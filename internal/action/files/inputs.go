package files

import (
	"fmt"

	"bridge/internal/record/inputs"
	"bridge/playbooks"
)

// IsTracked implements action.Tracked.
func (*Action) IsTracked() bool { return true }

// declare gives each file's content and place.
func (a *Action) declare(files playbooks.Files) (inputs.Declaration, error) {
	given := inputs.Given{}
	for _, f := range files {
		part := "the file for " + f.Dest
		given.Add(part, fmt.Appendf(nil, "%t %q %q %q", f.Absent(), f.Owner, f.Group, f.Mode))
		if f.Absent() {
			continue
		}
		if large, _ := a.large(f.Src); large != nil {
			given.Add(part, []byte(large.Sum()))
			continue
		}
		source, err := a.Secrets.Source(f.Src)
		if err != nil {
			return inputs.Declaration{}, err
		}
		given.Add(part, source.Data)
	}
	return inputs.Declaration{Given: given}, nil
}
