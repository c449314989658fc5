package queries

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action/puppet/puppetdb"
)

// A Case is a query, and what PuppetDB made of it.
type Case struct {
	Query   string          `json:"query"`
	Ordered bool            `json:"ordered,omitempty"` // it fixes the order of its rows
	Answer  json.RawMessage `json:"answer,omitempty"`  // missing if PuppetDB gave an error
}

// ErrRefused means that bridge refused a query that PuppetDB answered.
var ErrRefused = errors.New("only bridge refuses it")

// Check compares what bridge says with a case, down to the order of keys. Callers can match ErrRefused.
func (c Case) Check(run func(*puppetdb.Query) ([]byte, error)) error {
	q, err := puppetdb.Parse(c.Query)
	switch {
	case err != nil && c.Answer == nil:
		return nil
	case err != nil:
		return fmt.Errorf("%s\n%w: %w", c.Query, ErrRefused, err)
	case c.Answer == nil:
		return fmt.Errorf("%s\nonly PuppetDB refuses it", c.Query)
	}
	answer, err := run(q)
	if err != nil {
		return fmt.Errorf("%s\n%w", c.Query, err)
	}
	got, want := c.rows(answer), c.rows(c.Answer)
	for i := range max(len(got), len(want)) {
		if a, b := append(got, "")[min(i, len(got))], append(want, "")[min(i, len(want))]; a != b {
			return fmt.Errorf("%s\nbridge has %d rows and PuppetDB %d, and row %d differs:\nbridge:   %s\nPuppetDB: %s", c.Query, len(got), len(want), i, a, b)
		}
	}
	return nil
}

// rows gives each row one spelling, since SQL may return either 1 or 1.0 for a group that has both.
func (c Case) rows(answer []byte) (rows []string) {
	var raw []json.RawMessage
	if err := json.Unmarshal(answer, &raw); err != nil {
		return []string{err.Error()}
	}
	grouped := strings.Contains(c.Query, "group")
	for _, row := range raw {
		var text strings.Builder
		tokens := json.NewDecoder(bytes.NewReader(row))
		tokens.UseNumber()
		for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
			if number, ok := token.(json.Number); ok && grouped {
				token = strings.TrimSuffix(string(number), ".0")
			} else if s, ok := token.(string); ok {
				token = fmt.Sprintf("%q", s)
			}
			fmt.Fprint(&text, token, " ")
		}
		rows = append(rows, text.String())
	}
	if !c.Ordered {
		slices.Sort(rows)
	}
	return rows
}
