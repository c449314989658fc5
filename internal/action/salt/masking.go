package salt

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/secrets/mask"
)

var (
	// A key such as proxy_pass holds a password, or else an address to pass requests to.
	addressKey = regexp.MustCompile(`(?i)(proxy|memcached)_?pass$`)
	address    = regexp.MustCompile(`^((/\S* +)?([a-z]+|\$scheme)://[^@]*|unix:/[^@]*|[\w.-]+:\d{1,5})$`)
)

// Conceal implements action.Concealer. Making a pillar masks its secrets.
func (Engine) Conceal(ctx context.Context, play *action.BoundPlay) {
	if pillars, err := OpenPillars(play.Generation); err == nil {
		pillars.guessAll(ctx, play.Targets)
	}
}

// Conceal implements action.Concealer.
func (OrchestrateEngine) Conceal(ctx context.Context, play *action.BoundPlay) {
	Engine{}.Conceal(ctx, play)
}

// maskByKey masks the values whose keys say that they are secret.
func (p *Pillars) maskByKey(data *pydata.Map) {
	p.eachPrivate("", data, func(key, text string) {
		passesOn := addressKey.MatchString(key) && address.MatchString(text)
		if mask.NamesSecret(key) && !passesOn {
			p.Mask.Add(text)
		}
	})
}

// maskNumbers masks the secrets folder's numbers as Salt reads them, which is
// without the leading zeros that they may be written with.
func (p *Pillars) maskNumbers(secret *pydata.Map) {
	p.eachPrivate("", secret, func(_, text string) {
		if pydata.IsInteger(text) {
			p.Mask.Add(text)
		}
	})
}

// maskDecrypted masks what gpg decrypted or sdb gave, and each value of data
// that came from it, since a whole file can be encrypted.
func (p *Pillars) maskDecrypted(data *pydata.Map, plaintexts []string) {
	if len(plaintexts) == 0 {
		return
	}
	public := map[string]bool{}
	pydata.EachText("", data, func(_, text string) { public[strings.TrimSpace(text)] = true })
	all := strings.Join(plaintexts, "\n")
	p.eachPrivate("", data, func(_, text string) {
		delete(public, strings.TrimSpace(text))
		for line := range strings.Lines(text) {
			if strings.Contains(all, strings.TrimSpace(line)) {
				p.Mask.Add(line)
			}
		}
	})
	for _, text := range plaintexts {
		if !public[strings.TrimSpace(text)] {
			p.Mask.Add(text)
		}
	}
}

// eachPrivate is eachText without all that lies under one of public_keys.
func (p *Pillars) eachPrivate(key string, value any, f func(key, text string)) {
	switch v := value.(type) {
	case *pydata.Map:
		for key, item := range v.All {
			if !slices.Contains(p.PublicKeys, pydata.KeyText(key)) {
				p.eachPrivate(key, item, f)
			} else {
				pydata.EachText("", item, func(_, text string) { p.Mask.Disclose(text) })
			}
		}
	case []any:
		for _, item := range v {
			p.eachPrivate(key, item, f)
		}
	default:
		pydata.EachText(key, v, f)
	}
}
