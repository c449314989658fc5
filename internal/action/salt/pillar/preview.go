package pillar

import (
	"context"
	"errors"
	"fmt"

	"bridge/inventory"
)

// Preview is like For, for an operator to read. With reveal, an error has Salt's
// own words, which quote the file.
func (p *Pillars) Preview(ctx context.Context, h *inventory.Host, env Env, reveal bool) (*Pillar, error) {
	pillar, err := p.For(ctx, h, env)
	fault, ok := errors.AsType[*renderError](err)
	if ok && reveal && fault.quoted != "" {
		return nil, fmt.Errorf("%w\n%s", err, fault.quoted)
	} else if err != nil {
		return nil, err
	}
	if !p.KnowsConfigOf(h) {
		for _, read := range pillar.reads {
			p.warn(fmt.Sprintf("%s reads the grain %s, which is not in salt.trusted_grains; a run will refuse %s if it has that grain", read.Place, read.Name, h.ID))
		}
	}
	return pillar, nil
}

// Rendered returns a file of a host's pillar as Jinja left it, even if that is
// not valid YAML. The file is named by its path, from here or from a pillar root.
func (p *Pillars) Rendered(ctx context.Context, h *inventory.Host, env Env, file string) (string, error) {
	pillar, err := p.newPillar(h, env)
	if err != nil {
		return "", err
	}
	secret, err := p.fromSecrets(pillar)
	if err != nil {
		return "", err
	}
	if err := p.addBase(pillar, secret); err != nil {
		return "", err
	}
	req := pillar.request()
	req.Show = p.Code.PillarCopies(file)
	answer, err := p.Render(ctx, req)
	switch {
	case err != nil:
		return "", err
	case answer.Shown != nil:
		return *answer.Shown, nil
	case answer.Error != "":
		return "", fmt.Errorf("%s\n%s", answer.Error, answer.Quoted)
	}
	return "", fmt.Errorf("%s is not among the files of its pillar; name the top file, or an SLS file that the top file gives it or that one includes", file)
}
