package pillar

import (
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/secrets/mask"
)

var (
	// A key such as proxy_pass looks as if it held a password. It is not masked if its
	// value is an address to pass requests to.
	addressKey = regexp.MustCompile(`(?i)(proxy|memcached)_?pass$`)
	address    = regexp.MustCompile(`^((/\S* +)?([a-z]+|\$scheme)://[^@]*|unix:/[^@]*|[\w.-]+:\d{1,5})$`)
)

// MaskByKey masks the values whose keys say that they are secret.
func (p *Pillars) MaskByKey(data *pydata.Map) {
	p.eachPrivate("", data, func(key, text string) {
		passesOn := addressKey.MatchString(key) && address.MatchString(text)
		if mask.NamesSecret(key) && !passesOn {
			p.mask.Add(text)
		}
	})
}

// maskNumbers masks the secrets folder's numbers as Salt reads them, which is
// without the leading zeros that they may be written with.
func (p *Pillars) maskNumbers(secret *pydata.Map) {
	p.eachPrivate("", secret, func(_, text string) {
		if pydata.IsInteger(text) {
			p.mask.Add(text)
		}
	})
}

// maskDecrypted masks what gpg decrypted or sdb gave. A whole file can be encrypted, so
// it also masks each line of data that is found within one of those plaintexts.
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
				p.mask.Add(line)
			}
		}
	})
	for _, text := range plaintexts {
		if !public[strings.TrimSpace(text)] {
			p.mask.Add(text)
		}
	}
}

// eachPrivate is like pydata.EachText, but leaves out whatever lies under one of
// secrets.public_keys. It tells the mask that those values may be shown.
func (p *Pillars) eachPrivate(key string, value any, f func(key, text string)) {
	switch v := value.(type) {
	case *pydata.Map:
		for key, item := range v.All {
			if !slices.Contains(p.publicKeys, pydata.KeyText(key)) {
				p.eachPrivate(key, item, f)
			} else {
				pydata.EachText("", item, func(_, text string) { p.mask.Disclose(text) })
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
