package route

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/shlex"

	"bridge/inventory"
)

// Variables are the host variables that say how to log in.
var Variables = []string{
	"ansible_host", "ansible_port", "ansible_user", "ansible_ssh_host", "ansible_ssh_port", "ansible_ssh_user",
	"ansible_ssh_private_key_file", "ansible_private_key_file", "ansible_ssh_timeout", "bridge_jump",
	"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_connection", "ansible_ssh_executable",
}

// variables are what a host's own variables say.
type variables struct {
	port, user, key string
	timeout         time.Duration
	jump            string
	hasJump         bool
	first, last     []string // ssh's arguments, before and after those for the port and the user
	firstLogin      bool
	unused          []string
	refusal         error // set if the variables ask for something that bridge does not do
}

// An imageUser is the value of ansible_ssh_user in a host from FirstLogin.
type imageUser string

// FirstLogin returns a new server as it is reached before it has been set up:
// as one of its image's users, with bridge's usual key.
func FirstLogin(h *inventory.Host, user string) *inventory.Host {
	first := *h
	first.Vars = map[string]any{}
	maps.Copy(first.Vars, h.Vars)
	first.Vars["ansible_ssh_user"] = imageUser(user)
	return &first
}

func readVariables(h *inventory.Host) (v variables, err error) {
	// read takes the spellings of one variable. The first that is set wins, whichever file set it.
	read := func(names ...string) string {
		for _, name := range names {
			if h.Vars[name] != nil {
				text, fillErr := h.Filled(name)
				err = cmp.Or(err, fillErr)
				return text
			}
		}
		return ""
	}
	split := func(name string) []string {
		text := read(name)
		if text == "" { // shlex would allocate a buffer even for that
			return nil
		}
		words, splitErr := shlex.Split(text)
		if splitErr != nil {
			err = cmp.Or(err, fmt.Errorf("%s has an unclosed quote; close it", name))
		}
		return words
	}
	v.port, v.user = read("ansible_ssh_port", "ansible_port"), read("ansible_ssh_user", "ansible_user")
	v.key, v.jump = read("ansible_ssh_private_key_file", "ansible_private_key_file"), read("bridge_jump")
	v.first, v.last = split("ansible_ssh_args"), slices.Concat(split("ansible_ssh_common_args"), split("ansible_ssh_extra_args"))
	_, v.hasJump = h.Vars["bridge_jump"]
	_, v.firstLogin = h.Vars["ansible_ssh_user"].(imageUser)
	if seconds, _ := strconv.ParseUint(read("ansible_ssh_timeout"), 10, 16); seconds > 0 {
		v.timeout = time.Duration(seconds) * time.Second
	}
	if check := read("ansible_ssh_host_key_checking", "ansible_host_key_checking"); slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(check)) {
		v.unused = []string{"ansible_host_key_checking is ignored, since nothing turns host key checks off"}
	}
	v.refusal = refuseTransport(h, read("ansible_connection"), read("ansible_ssh_executable"))
	return v, err
}

// refuseTransport refuses a host that Ansible would not reach with ssh, since
// whatever answers at its address may be another machine.
func refuseTransport(h *inventory.Host, connection, program string) error {
	switch plugin := shortPluginName(connection); {
	case plugin == "local" && isBastion(h.Address):
	case plugin == "local":
		return fmt.Errorf("ansible_connection is local, and bridge works without SSH only on %s; use that name in the play, or remove the variable", inventory.Localhost)
	case !isSSHPlugin(plugin):
		return fmt.Errorf("ansible_connection is %s, and bridge reaches hosts only over SSH; remove it if the host has sshd, or else disable the host", connection)
	case strings.HasPrefix(plugin, "paramiko") && paramikoVariable(h) != "":
		return fmt.Errorf("bridge does not read %s; use ansible_host, ansible_port, ansible_user or ansible_ssh_common_args in its place", paramikoVariable(h))
	case program != "" && path.Base(program) != "ssh":
		return fmt.Errorf("ansible_ssh_executable is %s, which bridge does not run; remove it, and give the way to the host as ProxyCommand or ProxyJump", program)
	}
	return nil
}

func shortPluginName(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "ansible.builtin."), "ansible.legacy.")
}

func isSSHPlugin(name string) bool {
	return slices.Contains([]string{"", "ssh", "smart", "paramiko", "paramiko_ssh"}, shortPluginName(name))
}

// paramikoVariable returns a variable that gives Ansible's paramiko plugin another
// machine or user than its ssh plugin, or "".
func paramikoVariable(h *inventory.Host) string {
	for _, name := range []string{"ansible_paramiko_host", "ansible_paramiko_port", "ansible_paramiko_user", "ansible_paramiko_proxy_command"} {
		if h.Vars[name] != nil {
			return name
		}
	}
	return ""
}

// arguments returns what Ansible would pass to ssh, in its order.
func (v variables) arguments() arguments {
	a := arguments{words: slices.Clone(v.first), given: len(v.first)+len(v.last) > 0}
	if v.port != "" {
		a.words = append(a.words, "-p", v.port)
	}
	if v.user != "" {
		a.words = append(a.words, "-l", v.user)
	}
	a.words = append(a.words, v.last...)
	return a
}

// hopArguments returns the arguments that ssh passes on to a jump host. Only -F is passed on.
func (v variables) hopArguments() arguments {
	if file := configArgument(slices.Concat(v.first, v.last)); file != "" {
		return arguments{words: []string{"-F", file}, given: true}
	}
	return arguments{}
}
