package pillar

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/secrets"
)

// build fills in a pillar's data from all of its layers.
func (p *Pillars) build(ctx context.Context, pillar *Pillar) error {
	p.MaskByKey(pillar.override) // before rendering, since a template's error may quote it
	secret, err := p.fromSecrets(pillar)
	if err != nil {
		return err
	}
	if err := p.addBase(pillar, secret); err != nil {
		return err
	}
	data, err := p.fromRoots(ctx, pillar)
	if err != nil {
		return err
	}
	if p.reclass != nil && pillar.base == nil {
		classes, err := p.fromReclass(pillar, data, secret)
		if err != nil {
			return err
		}
		data = pydata.MergeWith(p.Code.Master.On("pillar_merge_lists"), data, classes)
	}
	pillar.Data = p.finish(pydata.Merge(data, secret), pillar.override)
	p.warnOfMinionJobs(pillar.Data)
	return nil
}

// finish masks the secrets of a pillar's other layers, and merges the override over them.
func (p *Pillars) finish(layers, override *pydata.Map) *pydata.Map {
	p.MaskByKey(layers)
	return pydata.MergeWith(p.Code.Master.On("pillar_merge_lists"), layers, override)
}

// fromSecrets returns the layer from the secrets folder, and notes its files in the pillar.
func (p *Pillars) fromSecrets(pillar *Pillar) (*pydata.Map, error) {
	files, err := p.secrets.For(pillar.Host)
	if err != nil {
		return nil, err
	}
	secret := &pydata.Map{}
	for _, file := range slices.Backward(files) {
		secret = pydata.Merge(secret, pydata.MapFromYAML(file.Root))
	}
	p.maskNumbers(secret)
	pillar.SecretFiles = secrets.Names(files)
	return secret, nil
}

// addBase sets the pillar's base, if reclass comes before the pillar tree.
func (p *Pillars) addBase(pillar *Pillar, secret *pydata.Map) (err error) {
	if p.reclass != nil && p.Code.Master.RunsReclassFirst() {
		pillar.base, err = p.fromReclass(pillar, secret)
	}
	return err
}

// fromRoots renders pillar_roots, and runs the master's ext_pillar and master_tops.
// The result includes the pillar's base.
func (p *Pillars) fromRoots(ctx context.Context, pillar *Pillar) (*pydata.Map, error) {
	if !p.Code.RendersPillar() {
		return pydata.Merge(pillar.base), nil
	}
	answer, err := p.Render(ctx, pillar.request())
	if err != nil {
		return nil, err
	}
	pillar.reads, pillar.tops = p.untrustedReads(answer), pydata.MergeWith(true, answer.Tops, pillar.tops)
	pillar.used = p.trustedReads(answer)
	if answer.Error != "" {
		p.mask.Add(answer.Decrypted...)
		return nil, p.renderError(answer)
	}
	data := &pydata.Map{}
	if err := data.UnmarshalJSON(answer.Data); err != nil {
		return nil, err
	}
	p.maskDecrypted(data, answer.Decrypted)
	p.warnAboutRender(answer, pillar)
	return data, nil
}

// A renderError is a fault in a file that the renderer read.
type renderError struct {
	fault   string
	advice  string // about the grains that the files were not given, or ""
	quoted  string // Salt's own words, which may hold secrets
	certain bool   // the fault is there whatever the host's grains are
}

func (e *renderError) Error() string { return e.fault + e.advice }

func (p *Pillars) renderError(answer *renderer.Reply) error {
	e := &renderError{fault: answer.Error, quoted: answer.Quoted, certain: answer.Certain}
	if reads := p.untrustedReads(answer); len(reads) > 0 && !e.certain {
		last := reads[len(reads)-1]
		e.advice = fmt.Sprintf(". The grain %s, which %s reads, is not in salt.trusted_grains; %s", last.Name, last.Place, p.howToTrust(reads))
	}
	return e
}

// fromReclass returns a node's layer, and adds its applications to the pillar's
// tops. With propagate, its references can see the other layers.
func (p *Pillars) fromReclass(pillar *Pillar, others ...*pydata.Map) (*pydata.Map, error) {
	var given *pydata.Map
	if p.propagate {
		given = pydata.Merge(append(others, pillar.override)...)
	}
	node, err := p.reclass.Node(pillar.Host.Name, given.Plain())
	if err != nil {
		return nil, err
	}
	for _, warning := range node.Warnings {
		p.warn(warning)
	}
	data := &pydata.Map{}
	if err := data.UnmarshalJSON(node.PillarJSON()); err != nil {
		return nil, err
	}
	if len(node.Applications) > 0 {
		env, tops := "base", &pydata.Map{}
		if !slices.Equal(p.Code.FileRoots.Names(), []string{env}) {
			env = pydata.Text(data.Child("__reclass__").Get("environment"))
		}
		tops.Set(env, pydata.Strings(node.Applications))
		pillar.tops = pydata.MergeWith(true, pillar.tops, tops)
	}
	data = pydata.Additions(data, given)
	if p.Code.Master.DecryptsReclass() {
		pydata.EachText("", data, func(key, text string) {
			if strings.Contains(text, "-----BEGIN PGP MESSAGE-----") {
				err = fmt.Errorf("reclass gives %s a value that a master would decrypt with gpg, and bridge does not; move it to salt.pillar_roots or the secrets folder", key)
			}
		})
	}
	return data, err
}
