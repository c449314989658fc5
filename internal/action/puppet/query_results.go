package puppet

import (
	"bytes"
	"crypto/cipher"
	"fmt"
	"maps"
	"slices"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/puppet/puppetdb"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/internal/text/plain"
)

// A result is the answer to one query, for all hosts that ask it.
type result struct {
	mu     sync.Mutex
	ready  bool
	mark   facts.Mark // of the reports that it holds for
	hosts  int
	answer action.Answer
	err    error

	tally  action.Tally // of what each host gives to the query's probes
	probed *action.Sum
}

// find answers a query, leaving out the exports of some types. It reuses the last answer until some host's
// report would change it. If hurried, it also reuses it until an eighth of the hosts have reported again.
func (db *database) find(q *parsedQuery, denied []string, hurried bool) (action.Answer, error) {
	r := facts.Derived[result](db.gen.Reports, db, fmt.Sprint(q, denied))
	r.mu.Lock()
	defer r.mu.Unlock()
	changed, mark := db.gen.Reports.ChangedSince(facts.Puppet, r.mark)
	if r.ready && (len(changed) == 0 || hurried && len(changed) < r.hosts/8) {
		return r.answer, r.err
	}
	last := r.probed
	if r.probed, r.mark = nil, mark; r.ready && !hurried {
		r.probed = db.probe(&r.tally, q, denied)
		if last != nil && r.probed != nil && *last == *r.probed {
			return r.answer, r.err
		}
	}
	ids, err := db.ids()
	if err != nil {
		return action.Answer{}, err
	}
	rows, secrets, err := db.run(q.Query, q.certname, ids, denied)
	if err == nil {
		err = db.refuseMasked(rows)
	}
	hide := sync.OnceFunc(func() { db.gen.Mask.Add(secrets...) })
	r.ready, r.hosts, r.err = true, len(ids), err
	r.answer = action.Answer{Stamp: steadySum(rows), Data: func() ([]byte, error) {
		hide()
		return slices.Concat([]byte(`{"rows":`), rows, []byte("}")), nil
	}}
	return r.answer, r.err
}

// probe returns the sum of what all hosts give to a query, or nil if it cannot tell.
func (db *database) probe(tally *action.Tally, q *parsedQuery, denied []string) *action.Sum {
	shares, err := tally.Now(db.gen.Reports, facts.Puppet, db.ids, func(ids []string) (shares []*action.Share, _ error) {
		for _, id := range ids {
			n, err := db.node(id, denied)
			if err == nil && (n == nil || q.certname != "" && q.certname != n.Certname) {
				continue
			}
			share := &action.Share{Host: id}
			for _, probe := range q.probes {
				rows, _, err := db.run(probe, "", []string{id}, denied)
				if err != nil {
					return nil, err
				}
				if string(rows) != "[]" {
					share.Name, share.Data = n.Certname, fmt.Append(share.Data, probe, steadySum(rows))
				}
			}
			if share.Data != nil {
				shares = append(shares, share)
			}
		}
		return shares, nil
	})
	if err != nil {
		return nil
	}
	return new(shares.Sums[""])
}

// run runs a query over some hosts, or unless certname is "", over those of them that have it.
func (db *database) run(q *puppetdb.Query, certname string, ids, denied []string) (rows []byte, secrets []string, err error) {
	db.catalogs.removing.RLock()
	defer db.catalogs.removing.RUnlock()
	var nodes []puppetdb.Node
	var key cipher.AEAD // a command that stores nothing makes no key
	for _, id := range ids {
		n, err := db.node(id, denied)
		if err == nil && key == nil && n != nil && len(n.Files) > 0 {
			key, err = db.gen.Reports.Cipher()
		}
		if err != nil {
			return nil, nil, err
		}
		if n != nil && (certname == "" || n.Certname == certname) {
			nodes = append(nodes, *n)
		}
	}
	return q.Run(nodes, key)
}

// refuseMasked returns an error if an answer may have a masked fact in place of the true one.
func (db *database) refuseMasked(rows []byte) error {
	var ids []string
	for id := range db.masked.Range {
		if held := db.catalogs.of(id.(string)); len(held.parts) == 0 && held.early == nil {
			ids = append(ids, id.(string))
		}
	}
	if len(ids) == 0 || !bytes.Contains(rows, []byte(mask.Hidden)) {
		return nil
	}
	slices.Sort(ids)
	return fmt.Errorf("the answer needs a fact that holds a secret, and only its masked form is stored for %s; run bridge facts --refresh %s, or ask for fewer facts", plain.Some(ids), ids[0])
}

// refuseUncompiled returns an error if a query reads resources, and some hosts' catalogs never reach the bastion.
func (db *database) refuseUncompiled(q *parsedQuery) error {
	if !q.ReadsResources() || len(db.compileOwn) == 0 {
		return nil
	}
	return fmt.Errorf("the query reads resources, and the bastion has no catalog of the hosts that compile their own: %s; set puppet.compile: bastion in bridge.yaml, or query only facts",
		plain.Some(slices.Sorted(maps.Keys(db.compileOwn))))
}
