package source

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/groups"
	"bridge/internal/ansible/template"
	"bridge/internal/text/suggest"
	"bridge/internal/yaml11"
)

// The keys of a salt-ssh roster fall into four kinds.
var (
	// These become variables.
	rosterVars = map[string]string{"host": "ansible_host", "user": "ansible_user", "port": "ansible_port", "priv": "ansible_ssh_private_key_file"}
	// These only steer how salt-ssh itself gets onto a host.
	rosterIgnored = []string{"timeout", "tty", "thin_dir", "identities_only", "keepalive", "keepalive_interval", "keepalive_count_max"}
	// Without these a host may behave differently, or refuse the login.
	rosterWarned = []string{"passwd", "priv_passwd", "cmd_umask", "set_path", "ssh_pre_flight", "ssh_pre_flight_args", "ssh_pre_hook", "remote_port_forwards"}
	// Without these a host would get the wrong result.
	rosterRefused = []string{"minion_opts", "grains", "winrm"}
)

func hasRosterName(file string) bool {
	stem := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	return stem == "roster" || filepath.Ext(file) == ".roster" || filepath.Base(filepath.Dir(file)) == "roster.d"
}

// checkPlainRoster refuses a roster that Salt would render before it reads it.
func checkPlainRoster(file string, text []byte) error {
	if !hasRosterName(file) {
		return nil
	}
	at := bytes.Index(text, []byte("{%"))
	if bytes.HasPrefix(text, []byte("#!")) && !bytes.Contains(bytes.SplitN(text, []byte("\n"), 2)[0], []byte("yaml")) {
		at = 0
	}
	if at < 0 {
		return nil
	}
	return fmt.Errorf("%s:%d: %s", file, 1+bytes.Count(text[:at], []byte("\n")), renderRoster)
}

const renderRoster = "bridge does not render a roster's templates or sdb:// values; save the rendered roster, or make it an inventory script"

// isRoster tells a roster from a YAML inventory, whose entries are groups.
func (p *Parser) isRoster(root *yaml11.Node) bool {
	hasHost := false
	for _, pair := range root.Pairs {
		// "disabled: {host: db1}" is a misspelt group, and must not become a live host at db1's address.
		if slices.ContainsFunc(pair.Value.Pairs, IsPart) || p.HoldsPatterns(pair.Key.Text) || pair.Key.Text == groups.All {
			return false
		}
		hasHost = hasHost || pair.Value.Get("host").Kind == yaml11.Scalar
	}
	return hasHost || root.Kind == yaml11.Map && hasRosterName(root.File)
}

func (p *Parser) readRoster(root *yaml11.Node) error {
	entries, err := root.UniquePairs("this roster", "write it as NAME: {host: ADDRESS}")
	if err != nil {
		return err
	}
	told := map[string]bool{}
	warn := func(key *yaml11.Node, text string) {
		if !told[key.Text] {
			told[key.Text] = true
			p.Warn(key.Errorf("%s", text).Error())
		}
	}
	for _, entry := range entries {
		settings := entry.Value.Pairs
		if entry.Value.Kind == yaml11.Scalar {
			settings = []yaml11.Pair{{Key: &yaml11.Node{Text: "host"}, Value: entry.Value}}
		} else if entry.Value.Get("host").Kind == yaml11.Null {
			return entry.Key.Errorf("%s has no host; add host: ADDRESS under it", entry.Key.Text)
		}
		vars := map[string]any{}
		for _, setting := range settings {
			if err := p.readRosterSetting(setting, entry.Value, vars, warn); err != nil {
				return err
			}
		}
		p.addHosts(entry.Key.Pos, groups.Ungrouped, entry.Key.Text, vars)
	}
	return nil
}

func (p *Parser) readRosterSetting(pair yaml11.Pair, entry *yaml11.Node, vars map[string]any, warn func(*yaml11.Node, string)) error {
	key, text := pair.Key.Text, pair.Value.Text
	if strings.HasSuffix(key, "passwd") {
		p.Secret(text)
	}
	switch {
	case slices.Contains(rosterIgnored, key), pair.Value.Kind == yaml11.Null, key == "priv" && text == "agent-forwarding":
	case slices.Contains(rosterWarned, key):
		warn(pair.Key, fmt.Sprintf("bridge does not use a roster's %s; make sure that the hosts do without it, and remove it", key))
	case strings.HasPrefix(text, "sdb://") || template.HasJinja(text) || rosterVars[key] != "" && pair.Value.Kind == yaml11.Map:
		return pair.Value.Errorf("%s", renderRoster)
	case rosterVars[key] != "" && pair.Value.Kind == yaml11.Scalar:
		vars[rosterVars[key]] = text
		if key == "port" {
			vars[rosterVars[key]] = pair.Value.Value()
		}
	case key == "sudo", key == "sudo_user" && text == "root":
	case key == "mine_functions" && pair.Value.Kind == yaml11.Map:
		vars[key] = pair.Value.Value()
	case key == "ssh_options":
		var options []string
		if err := pair.Value.Decode(&options); err != nil {
			return err
		}
		var words []string
		for _, option := range options {
			words = append(words, "-o", option)
		}
		vars["ansible_ssh_common_args"] = shellescape.QuoteCommand(words)
	case key == "sudo_user":
		return pair.Key.Errorf("bridge works as root, and cannot honour sudo_user; remove it if root will do")
	case slices.Contains(rosterRefused, key):
		return pair.Key.Errorf("bridge cannot honour a roster's %s; set that on the host or in its pillar, and remove it", key)
	default:
		return pair.Key.Errorf("a roster's %q is unknown, or has the wrong shape; %s", key, suggest.Or(key, append(slices.Sorted(maps.Keys(rosterVars)), "sudo", "ssh_options", "mine_functions"), "remove it"))
	}
	if key == "user" && text != "root" && entry.Get("sudo").Value() != true {
		warn(pair.Key, "salt-ssh works as this user, but bridge becomes root with sudo; add sudo: true to agree")
	}
	return nil
}
