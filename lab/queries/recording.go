package queries

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"bridge/internal/action/puppet/puppetdb"
)

// A Recording is some hosts, and PuppetDB's answers about them.
type Recording struct {
	Hosts map[string]puppetdb.Catalog `json:"hosts"`
	Cases []Case                      `json:"cases"`
}

// A Tally counts the cases of a recording by how they came out.
type Tally struct{ WithRows, Empty, Invalid, Refused, Different int }

func (t Tally) String() string {
	return fmt.Sprintf("%d have the same rows, %d are empty in both, %d are refused by both, %d only by bridge, and %d differ",
		t.WithRows, t.Empty, t.Invalid, t.Refused, t.Different)
}

// Key returns a cipher for catalogs whose key is one letter, repeated.
func Key(letter string) cipher.AEAD {
	block, _ := aes.NewCipher([]byte(strings.Repeat(letter, 32))) // the size is valid
	key, _ := cipher.NewGCMWithRandomNonce(block)
	return key
}

// Compare stores the hosts in a folder and asks bridge each query. The error lists the differences.
func (r Recording) Compare(dir string) (tally Tally, differences error) {
	var nodes []puppetdb.Node
	for name, catalog := range r.Hosts {
		file := filepath.Join(dir, "catalogs", name)
		if err := puppetdb.Write(file, catalog, Key("k")); err != nil {
			return tally, err
		}
		nodes = append(nodes, puppetdb.Node{Certname: name, Files: []string{file}})
	}
	for _, c := range r.Cases {
		err := c.Check(func(q *puppetdb.Query) ([]byte, error) {
			answer, _, err := q.Run(nodes, Key("k"))
			return answer, err
		})
		switch {
		case errors.Is(err, ErrRefused):
			tally.Refused++
		case err != nil:
			tally.Different, differences = tally.Different+1, errors.Join(differences, err)
		case c.Answer == nil:
			tally.Invalid++
		case string(c.Answer) == "[]":
			tally.Empty++
		default:
			tally.WithRows++
		}
	}
	return tally, differences
}

// Write stores the hosts, and the cases that are short, one to a line.
func (r Recording) Write(file string) error {
	var lines []string
	for _, c := range r.Cases {
		if line := mustJSON(c); len(line) < 900 {
			lines = append(lines, string(line))
		}
	}
	return os.WriteFile(file, fmt.Appendf(nil, "{\"hosts\": %s,\n\"cases\": [\n%s\n]}\n", mustJSON(r.Hosts), strings.Join(lines, ",\n")), 0o644)
}
