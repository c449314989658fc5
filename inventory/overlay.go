package inventory

import (
	"cmp"
	"maps"
	"os"
	"reflect"

	"bridge/internal/ansible/vars"
	"bridge/internal/secrets/mask"
)

// An Overlay is a folder whose group_vars and host_vars the inventory does not
// read, and which Ansible would read after the sources' own, as it does a
// playbook's folder. It is not safe for concurrent use.
type Overlay struct {
	inv    *Inventory
	reader *vars.Reader
	folder *vars.Folder
}

// A Setting is a variable as one file sets it. Its Value may be secret.
type Setting struct {
	File, Name string
	Value      any
}

// Overlay lists the group_vars and host_vars of a folder, which may lack either.
func (inv *Inventory) Overlay(dir string) (*Overlay, error) {
	if inv.layers.Hosts == nil || inv.readsLast(dir) {
		return &Overlay{folder: &vars.Folder{}}, nil
	}
	reader := inv.opts.varsReader()
	folder, err := reader.OpenFolder(dir)
	return &Overlay{inv, reader, folder}, err
}

// readsLast reports whether a folder's variables are already the inventory's last.
func (inv *Inventory) readsLast(dir string) bool {
	folders := inv.layers.Folders
	if len(folders) == 0 {
		return false
	}
	last, _ := os.Stat(folders[len(folders)-1].Dir)
	info, _ := os.Stat(dir)
	return os.SameFile(last, info)
}

// Changes returns the variables that the folder would add to a host, or give another value.
func (o *Overlay) Changes(h *Host) ([]Setting, error) {
	host := h.varsHost(h.Groups)
	files, err := o.folder.Origins(host)
	if len(files) == 0 || err != nil {
		return nil, err
	}
	// These cannot fail, since every file that they need has been read.
	markedBefore, _ := o.inv.layers.Merge(host, maps.Copy)
	markedAfter, _ := o.inv.layers.With(o.folder).Merge(host, maps.Copy)
	before, after := vars.Plain(markedBefore), vars.Plain(markedAfter)
	var changes []Setting
	for _, name := range sortedKeys(files) {
		if vars.Locked(markedAfter, name) != nil && vars.Locked(markedBefore, name) == nil {
			changes = append(changes, Setting{files[name], name, mask.Hidden})
		} else if !reflect.DeepEqual(before[name], after[name]) {
			changes = append(changes, Setting{files[name], name, after[name]})
		}
	}
	return changes, nil
}

// Hosts returns copies of the inventory's hosts, by ID, with the variables that they
// have under the overlay. Under DistrustClaims, unclaimed is the same for the hosts of
// Unclaimed. A host whose files cannot be read is also in failed. All three are nil if
// the folder sets no variables.
func (o *Overlay) Hosts() (hosts, unclaimed map[string]*Host, failed map[string]error) {
	if o.folder.IsEmpty() {
		return nil, nil, nil
	}
	failed = map[string]error{}
	hosts = o.overlaid(o.inv.hosts, o.inv.layers, failed)
	if o.inv.unclaimed == nil || !o.inv.opts.DistrustClaims {
		return hosts, hosts, failed
	}
	unclaimed = o.overlaid(o.inv.unclaimed.hosts, o.inv.unclaimed.layers, failed)
	if err := withholdClaimedSecrets(hosts, unclaimed, o.inv.opts); err != nil {
		for id := range hosts {
			failed[id] = err
		}
	}
	return hosts, unclaimed, failed
}

func (o *Overlay) overlaid(hosts map[string]*Host, layers vars.Layers, failed map[string]error) map[string]*Host {
	layers = layers.With(o.folder)
	copies := map[string]*Host{}
	for _, id := range sortedKeys(hosts) {
		h := *hosts[id]
		h.fleet, copies[id] = copies, &h
		merged, err := layers.Merge(h.varsHost(h.Groups), o.reader.Override)
		h.setVars(merged)
		if err = cmp.Or(err, h.checkNeeded(o.inv.opts)); err != nil {
			failed[id] = err
		}
	}
	for _, h := range copies {
		h.Address = h.addressByVars(func(string) {})
	}
	return copies
}

// ReadVariables merges files or folders of variables, such as a role's defaults, for
// Host.Layered. What is encrypted or tagged !unsafe has a type that only Layered understands.
func (inv *Inventory) ReadVariables(paths ...string) (map[string]any, error) {
	reader, merged := inv.opts.varsReader(), map[string]any{}
	for _, path := range paths {
		if err := reader.Load(path, merged); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// Layered returns a copy of the host that also has the variables of below where
// it lacks them, and those of above in any case. Its Address stays the same.
func (h *Host) Layered(below, above map[string]any) *Host {
	layered, merged := *h, map[string]any{}
	for _, layer := range []map[string]any{below, h.withMarks(), above} {
		maps.Copy(merged, layer)
	}
	layered.setVars(merged)
	return &layered
}
