package salt

import (
	"regexp"
	"strings"

	"bridge/internal/remote"
)

var (
	cachedFile   = regexp.MustCompile(remote.SecretsDir + `[^/]*/salt/cache/files/[^/]+/`)
	renderingSLS = regexp.MustCompile(`Rendering SLS '([^':]+):([\w.-]+)'`)
)

// bastionPaths rewrites the names of files in a message to those that the
// operator can edit.
func (a *Action) bastionPaths(c call, message string) string {
	message = cachedFile.ReplaceAllString(message, "salt://")
	return renderingSLS.ReplaceAllStringFunc(message, func(found string) string {
		parts := renderingSLS.FindStringSubmatch(found)
		name := strings.ReplaceAll(parts[2], ".", "/")
		for _, file := range []string{name + ".sls", name + "/init.sls"} {
			if path := find(c.code.FileRoots.Of(parts[1]), file); path != "" {
				return "Rendering " + path
			}
		}
		return found
	})
}
