package puppet

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"bridge/internal/action/puppet/compiler"
	"bridge/internal/remote"
)

var (
	environmentPath = regexp.MustCompile(`/run/bridge/jobs/\w+/environments/\w+`)
	globalHieraPath = regexp.MustCompile(`/run/bridge/jobs/\w+/hiera\.yaml`)
	// ciphertext matches the long encrypted value that Puppet quotes when it cannot decrypt one.
	ciphertext = regexp.MustCompile(`(error decrypting ).*?ENC\[[^\]]*\].*?\s*(when looking up)`)
)

func withoutCiphertext(message string) string {
	if !strings.Contains(message, "ENC[") {
		return message
	}
	return ciphertext.ReplaceAllString(message, "${1}a value $2")
}

// bastionPaths returns a function that rewrites a node's paths in a message to
// the files that the operator can edit.
func (a *Action) bastionPaths(n *node) func(string) string {
	var pairs []string
	for _, source := range n.env.Sources() {
		pairs = append(pairs, n.env.onHost(source.As)+"/", source.Dir+"/")
	}
	pairs = append(pairs, path.Join(remote.SecretsDir, compiler.SecretsLayer), "the secrets folder")
	for _, f := range n.secrets {
		pairs = append(pairs, path.Join(remote.SecretsDir, f.OnHost), filepath.Join(a.gen.Secrets.Dir, f.Name))
	}
	fixed := strings.NewReplacer(pairs...)
	return func(message string) string {
		message = withoutCiphertext(message)
		if !strings.Contains(message, "/bridge/") {
			return message
		}
		message = environmentPath.ReplaceAllLiteralString(message, n.env.Dir)
		message = globalHieraPath.ReplaceAllLiteralString(message, cmp.Or(n.env.HieraConfig, "the secrets folder"))
		return fixed.Replace(message)
	}
}
