package route

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/system/filestamp"
	"bridge/internal/system/memo"
	"bridge/internal/system/program"
	"bridge/internal/text/plain"
)

const systemConfig = "/etc/ssh/ssh_config"

// arguments are some of ssh's, without the host.
type arguments struct {
	words []string
	given bool // the host's variables give more arguments than the port and the user
}

// configArgument returns the file of the last -F.
func configArgument(words []string) (file string) {
	for i, word := range words {
		m := configFlag.FindStringSubmatch(word)
		if m != nil && m[1] != "" {
			file = m[1]
		} else if m != nil && i+1 < len(words) {
			file = words[i+1]
		}
	}
	return file
}

var (
	configFlag = regexp.MustCompile(`^-[46AaCfGgKkMNnqsTtVvXxYy]*F(.*)$`)
	safeName   = regexp.MustCompile(`^[\pL\pN_:][\pL\pM\pN_.:%-]*$`)
)

// openSSH asks ssh -G what its configuration says, so that Host, Match, Include
// and every argument mean just what they mean to ssh.
type openSSH struct {
	Settings
	// configured returns the file to pass with -F, or "" if ssh is to read its usual files.
	configured func() (string, error)
	defaults   func() (options, error)
	situation  func() string
	patterns   memo.Map[string, *configPatterns]
	answers    memo.Map[string, options]
}

func newOpenSSH(s Settings) *openSSH {
	o := &openSSH{Settings: s}
	o.configured, o.situation = sync.OnceValues(o.findConfig), sync.OnceValue(o.describeSituation)
	o.defaults = sync.OnceValues(func() (options, error) { return o.run("host.invalid", nil, "-F", os.DevNull) })
	return o
}

func (o *openSSH) findConfig() (string, error) {
	if o.Config == "" {
		return os.DevNull, nil
	}
	_, noSSH := exec.LookPath("ssh")
	info, err := os.Stat(o.Config)
	absent := errors.Is(err, fs.ErrNotExist) && o.Config == UserFile("config") // bridge init names this file even if it does not exist
	switch {
	case err != nil && !absent:
		return "", fmt.Errorf("cannot read ssh.config: %w; correct it in bridge.yaml", err)
	case err == nil && info.IsDir():
		return "", fmt.Errorf("ssh.config is the folder %s; name the file", o.Config)
	case err == nil && info.Mode().IsRegular() && info.Mode()&0o002 != 0:
		return "", fmt.Errorf("others can write %s, and so choose the hosts that get secrets; run chmod o-w %[1]s", o.Config)
	case o.Config == ownConfig() && (noSSH == nil || !absent):
		return "", nil
	case absent:
		return os.DevNull, nil
	}
	return o.Config, nil
}

func ownConfig() string { return filepath.Join(localUser().HomeDir, ".ssh", "config") }

// options returns what ssh would do with some arguments and a host's name.
func (o *openSSH) options(name string, args arguments) (options, error) {
	file, err := o.configured()
	if err != nil || file == os.DevNull && !args.given {
		return nil, err
	}
	if !safeName.MatchString(name) {
		return nil, fmt.Errorf("its address, %q, is neither a name nor a number; correct ansible_host", name)
	}
	words := args.words
	if file != "" {
		words = slices.Concat([]string{"-F", file}, words)
	}
	files := []string{ownConfig(), systemConfig}
	if file := configArgument(words); file == "none" {
		files = []string{os.DevNull}
	} else if file != "" {
		files = []string{absolute(file, o.Dir)}
	}
	key := strings.Join(words, "\x00") + "\x00"
	patterns, _ := o.patterns.Get(files[0], func() (*configPatterns, error) { return readConfigPatterns(files), nil })
	ask := func() (options, error) {
		return o.answers.Get(key+name, func() (options, error) { return o.recall(name, words, files, patterns.digest) })
	}
	class, shared := patterns.classOf(name)
	if !shared || slices.ContainsFunc(words, argumentUsesName) {
		return ask()
	}
	// One answer serves all the names that the configuration cannot tell apart.
	opts, err := o.answers.Get(key+"\x00"+class, ask)
	if err != nil || !strings.EqualFold(opts.get("hostname"), opts.get("host")) {
		return ask()
	}
	return opts.without("host", "hostname"), nil
}

// recall is like ask, but reuses the answer of an earlier command if the ssh binary and the
// relevant lines are unchanged.
func (o *openSSH) recall(name string, words, files []string, config *configDigest) (options, error) {
	if o.Recall == nil || config.volatile || slices.ContainsFunc(words, outside.MatchString) {
		return o.ask(name, words, files)
	}
	key := strings.Join(slices.Concat([]string{"ssh -G", o.situation(), config.of(name), name}, words), "\x00")
	answer, err := o.Recall(key, func() ([]byte, error) {
		opts, err := o.ask(name, words, files)
		return opts.text(), err
	})
	return parseOptions(string(answer)), err
}

// describeSituation returns a text that covers everything that ask depends on, besides its
// arguments and the files.
func (o *openSSH) describeSituation() string {
	ssh, _ := exec.LookPath("ssh")
	bastion, _ := os.Hostname()
	return fmt.Sprintln(filestamp.Of(ssh), bastion, *localUser(), os.Getenv("HOME"), o.Dir, o.User, o.Jump)
}

// ask returns the options that the arguments or the configuration's files set.
func (o *openSSH) ask(name string, words, files []string) (options, error) {
	defaults, err := o.defaults()
	if err != nil {
		return nil, err
	}
	opts, err := o.run(name, nil, words...)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(opts, func(option string, values []string) bool {
		return !slices.Contains([]string{"host", "hostname", "port", "user"}, option) && slices.Equal(values, defaults[option])
	})
	userMayBeDefault := opts.get("user") == defaults.get("user") && o.User != defaults.get("user")
	jumpMayBeNone := !opts.has("proxyjump") && !opts.has("proxycommand") && o.Jump != ""
	if !userMayBeDefault && !jumpMayBeNone {
		return opts, nil
	}
	// ssh prints the same for "User root" and "ProxyJump none" as it does when they are not set.
	// To tell those apart, ask again with a marker value added at the end of the configuration.
	// The first value wins, so the marker shows only if the option was not set.
	const unset = "unset.invalid"
	text, _ := os.ReadFile(files[0]) // ssh has just read it, or it is absent
	for _, file := range files[1:] {
		text = fmt.Appendf(text, "\nMatch all\nInclude %s", file)
	}
	text = fmt.Appendf(text, "\nMatch all\nUser %s\nProxyJump %[1]s\n", unset)
	probed, err := o.run(name, text, slices.Concat(words, []string{"-F", "/dev/stdin"})...)
	if err != nil {
		return nil, err
	}
	if userMayBeDefault && probed.get("user") == unset {
		delete(opts, "user")
	}
	if jumpMayBeNone && probed.get("proxyjump") != unset {
		opts["proxyjump"] = []string{"none"}
	}
	return opts, nil
}

func (o *openSSH) run(name string, input []byte, words ...string) (options, error) {
	limit := max(o.Timeout, 10*time.Second)
	output, err := program.Command{
		Args: slices.Concat([]string{"ssh", "-G", "-T"}, words, []string{"--", name}),
		Dir:  o.Dir, Stdin: bytes.NewReader(input), Timeout: limit,
		Terminal: program.NoTerminal, // so that a Match exec cannot prompt
	}.Output(context.Background())
	failure, failed := errors.AsType[*program.FailedError](err)
	opts := parseOptions(string(output))
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("bridge needs the ssh command to read ssh.config and ansible_ssh_common_args; install openssh-client")
	case errors.Is(err, program.ErrTimeout):
		return nil, fmt.Errorf("ssh -G did not end within %s; mend the Match exec or the CanonicalizeHostname that it waits for", limit)
	case failed:
		said, _, _ := strings.Cut(failure.Stderr(), "\n")
		return nil, fmt.Errorf("ssh refuses its configuration or its ansible_ssh_*args (%s); correct that", cmp.Or(plain.Line(strings.TrimSpace(said)), err.Error()))
	case err != nil:
		return nil, fmt.Errorf("ssh -G: %w", err)
	case !opts.has("hostname") || opts.has("host") && !strings.EqualFold(opts.get("host"), name):
		return nil, errors.New("its ansible_ssh_*args hold a word that is not an option of ssh; quote it, or remove it")
	}
	opts["host"] = []string{name}
	return opts, nil
}
