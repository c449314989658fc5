package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/record/facts"
	"bridge/internal/record/inputs"
	"bridge/internal/secrets/mask"
)

// topWork stands for a host's reading of the top file. The host reports what that read and
// what came of it, and the bastion can do it again from the host's stored grains.
func (a *Action) topWork(ctx context.Context, c call) *inputs.Work {
	w := &inputs.Work{Same: "the top file gives it the same states"}
	w.Redo = func() error {
		stored, err := a.sharing.play.Generation.Reports.Facts(facts.Salt, c.host.ID)
		text, _ := json.Marshal(stored)
		if stored == nil || strings.Contains(string(text), mask.Hidden) {
			return errors.Join(errors.New("its grains are not all known"), err)
		}
		grains := &pydata.Map{}
		if err := errors.Join(grains.UnmarshalJSON(text), c.code.copies.addFormulas()); err != nil {
			return err
		}
		top := &renderer.Top{Settings: maps.Clone(c.code.Master.ForMinions()), Tops: pydata.InOrder(c.pillar.tops)}
		if saltenv := cmp.Or(a.Play.Saltenv, c.host.Var("saltenv")); saltenv != "" {
			top.Settings["saltenv"] = saltenv
		}
		reply, err := a.Pillars.Renderer.Render(ctx, renderer.Request{ID: c.host.Name, Grains: grains.Plain(), Pillar: c.pillar.Data, Top: top})
		if err != nil {
			return err
		} else if reply.Error != "" {
			return errors.New(reply.Error)
		}
		w.Result = []byte(reply.Matched)
		return nil
	}
	return w
}
