package lint

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"bridge/internal/remote/route"
	"bridge/internal/secrets"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
	"bridge/inventory"
)

// typoOf returns the known name that is one or two edits from name, or "".
func typoOf(name string, known ...string) string {
	near := suggest.Nearest(name, known)
	if near != name && suggest.Close(name, near) {
		return near
	}
	return ""
}

// warnMisspeltDisables reports groups such as "disbled", which disable nothing.
func (l *linter) warnMisspeltDisables(disabled map[string]*inventory.Disabling) {
	groups := l.Fleet.Groups()
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		meant := typoOf(strings.ToLower(name), "disabled", "emergency")
		if meant != "" && slices.ContainsFunc(groups[name], func(id string) bool { return disabled[id] == nil }) {
			l.Warn(fmt.Sprintf("the group %s disables no host; did you mean %q?", name, meant))
		}
	}
	file := l.Abs("emergency")
	if l.Inventory.Emergency == "" && isFile(file) && !slices.Contains(l.Inventory.Sources, file) {
		l.Warn(file + " is not read, so it disables no host; set inventory.emergency to it, or remove it")
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

const (
	useKey  = "log in with a key, named in ssh.identity_file"
	useSudo = "let the user run sudo without a password"
)

// ignoredVars would change how Ansible reaches a host. Each has its remedy.
var ignoredVars = map[string]string{
	"ansible_password": useKey, "ansible_ssh_pass": useKey, "ansible_ssh_password": useKey, "ansible_ssh_pkcs11_provider": useKey,
	"ansible_become_password": useSudo, "ansible_become_pass": useSudo, "ansible_sudo_pass": useSudo,
}

// A typo is a fault in a variable. It never holds the value, which may be secret.
type typo struct{ cause, remedy string }

// variables warns of faulty connection variables, in one line for each fault
// however many hosts have it.
func (l *linter) variables() {
	l.routes()
	byName := map[string]typo{}
	hosts := map[typo][]string{}
	for _, h := range l.Fleet.Hosts() {
		if h.Local {
			continue
		}
		typos := valueTypos(h)
		for name := range h.Vars {
			if _, seen := byName[name]; !seen {
				byName[name] = nameTypo(name)
			}
			if byName[name] != (typo{}) {
				typos = append(typos, byName[name])
			}
		}
		for _, s := range typos {
			hosts[s] = append(hosts[s], h.ID)
		}
	}
	for _, s := range slices.SortedFunc(maps.Keys(hosts), func(a, b typo) int { return strings.Compare(a.cause, b.cause) }) {
		l.Warn(fmt.Sprintf("%s, on %s; %s", s.cause, plain.Some(hosts[s]), s.remedy))
	}
}

// routes reports the live hosts that bridge would refuse to dial, and the
// settings that it would leave unused.
func (l *linter) routes() {
	disabled, _ := l.Fleet.Disablings() // l.hosts has reported any error
	if l.Routes.Check() != nil {
		return // l.settings has reported it
	}
	refused, unused := map[string][]string{}, map[string][]string{}
	for _, h := range l.Fleet.Hosts() {
		if disabled[h.ID] != nil {
			continue
		}
		r, err := l.Routes.Of(h)
		if h.Local {
			r.Unused, err = nil, route.CheckLocalhost(h)
		}
		if err != nil {
			refused[err.Error()] = append(refused[err.Error()], h.ID)
		}
		for _, note := range r.Unused {
			unused[note] = append(unused[note], h.ID)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(refused)) {
		l.failed(fmt.Errorf("cannot log in to %s: %s", plain.Some(refused[cause]), cause))
	}
	for _, note := range slices.Sorted(maps.Keys(unused)) {
		l.Warn(fmt.Sprintf("on %s, %s", plain.Some(unused[note]), note))
	}
}

func nameTypo(name string) typo {
	if remedy, ok := ignoredVars[name]; ok {
		return typo{name + " is ignored", remedy}
	}
	if meant := typoOf(name, route.Variables...); meant != "" {
		return typo{name + " is ignored", fmt.Sprintf("did you mean %q?", meant)}
	}
	return typo{}
}

func valueTypos(h *inventory.Host) (typos []typo) {
	how := h.Var("ansible_become_method")
	if how != "" && !strings.HasSuffix(how, "sudo") {
		typos = append(typos, typo{"ansible_become_method is ignored", "log in as root, or " + useSudo})
	}
	if !slices.Contains([]string{"", "root"}, h.Var("ansible_become_user")) {
		typos = append(typos, typo{"ansible_become_user is ignored", "every job runs as root, so remove it"})
	}
	declines := slices.Contains([]string{"false", "no"}, strings.ToLower(h.Var("ansible_become")))
	if declines && !slices.Contains([]string{"", "root"}, cmp.Or(h.Var("ansible_ssh_user"), h.Var("ansible_user"))) {
		typos = append(typos, typo{"ansible_become is ignored", "every job runs as root, through sudo, so remove it"})
	}
	for _, prefix := range []string{"ansible_", "ansible_ssh_"} {
		host, port := prefix+"host", prefix+"port"
		if _, _, err := net.SplitHostPort(h.Var(host)); err == nil {
			typos = append(typos, typo{host + " holds a port", "move the port to ansible_port"})
		}
		number, _ := h.Filled(port) // l.routes reports an error
		n, err := strconv.ParseUint(number, 10, 16)
		if number != "" && (err != nil || n == 0) {
			typos = append(typos, typo{port + " is not a port number", "write digits alone, from 1 to 65535"})
		}
	}
	return typos
}

// likelyOwner returns the host or group that a secret file was probably named
// after, or "". A host's short name is as likely as a typing mistake.
func (l *linter) likelyOwner(file string) string {
	name, isGroup := secrets.Owner(file)
	if name == "" {
		return ""
	}
	full := map[string]string{}
	if isGroup {
		for group := range l.Fleet.Groups() {
			full[group] = group
		}
	} else {
		for _, h := range l.Fleet.Hosts() {
			short, _, _ := strings.Cut(h.Name, ".")
			full[short], full[h.Name] = h.Name, h.Name
		}
	}
	if near := full[suggest.Nearest(name, slices.Sorted(maps.Keys(full)))]; near != name {
		return near
	}
	return ""
}
