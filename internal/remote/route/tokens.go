package route

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"
)

// localUser is the user that runs bridge. OpenSSH takes the home folder from the user database,
// and not from $HOME.
var localUser = sync.OnceValue(func() *user.User {
	if u, err := user.Current(); err == nil {
		return u
	}
	return &user.User{Username: os.Getenv("USER"), HomeDir: os.Getenv("HOME"), Uid: strconv.Itoa(os.Getuid())}
})

// UserFile returns the path of a file in ~/.ssh.
func UserFile(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".ssh", name)
}

// tokens returns what the TOKENS of ssh_config(5) stand for.
func tokens(r *Route, original string) map[string]string {
	local, _ := os.Hostname()
	short, _, _ := strings.Cut(local, ".")
	host, u := strings.ToLower(r.Address), localUser()
	return map[string]string{
		"%%": "%", "%h": host, "%n": original, "%p": r.Port, "%r": r.User, "%k": cmp.Or(r.Trust.KeyAlias, original),
		"%d": u.HomeDir, "%u": u.Username, "%i": u.Uid, "%l": local, "%L": short,
		"%C": fmt.Sprintf("%x", sha1.Sum([]byte(local+host+r.Port+r.User))),
	}
}

var (
	token    = regexp.MustCompile(`%.?`)
	variable = regexp.MustCompile(`\$\{(\w+)\}`)
)

func expand(text string, values map[string]string) (_ string, err error) {
	return token.ReplaceAllStringFunc(text, func(t string) string {
		value, known := values[t]
		if !known {
			err = fmt.Errorf("bridge does not know the token %s in an SSH option; write its value, or %%%% for a percent sign", t)
		}
		return value
	}), err
}

func expandCommand(command string, r *Route, original string) (string, error) {
	values := tokens(r, original)
	if strings.Contains(command, "%r") && shellescape.Quote(r.User) != r.User {
		return "", fmt.Errorf("the user %q is not safe as %%r in a ProxyCommand; use ProxyJump", r.User)
	}
	return expand(command, values)
}

func expandPath(file string, r *Route, original, dir string) (string, error) {
	file = variable.ReplaceAllStringFunc(file, func(v string) string { return strings.ReplaceAll(os.ExpandEnv(v), "%", "%%") })
	file, err := expand(file, tokens(r, original))
	return absolute(file, dir), err
}

// absolute resolves a path as ssh would, if it ran in dir.
func absolute(file, dir string) string {
	if rest, ok := strings.CutPrefix(file, "~"); ok {
		name, rest, _ := strings.Cut(rest, "/")
		if name == "" {
			return filepath.Join(localUser().HomeDir, rest)
		} else if u, err := user.Lookup(name); err == nil {
			return filepath.Join(u.HomeDir, rest)
		}
	}
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(dir, file)
}
