package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"bridge/internal/secrets/mask"
)

// Limits on the text of source files in an outline. Beyond them it has only their digests.
const (
	maxFile  = 256 << 10
	maxFiles = 4 << 20
)

// An Outline is as much of a catalog as may be shown. It has no secret that was known when it
// was made, so it is safe to show after that secret has been replaced and forgotten.
type Outline struct {
	Sum       string           `json:"sum"`
	Order     string           `json:"order"`     // stands for the order of the resources, and what contains each
	Resources map[string]entry `json:"resources"` // by the digests of their references, which may hold secrets
}

type entry struct {
	Name   string `json:"name"`
	Values values `json:"values"`
}

// values are a resource's parameters by name, and what is at its source under "source NAME".
type values map[string]value

type value struct {
	Sum      string `json:"sum"`
	Text     string `json:"text,omitempty"`
	IsFile   bool   `json:"file,omitempty"`     // its Text is content, and otherwise JSON
	Withheld string `json:"withheld,omitempty"` // why there is no Text
}

// Why a value is not shown.
const (
	secret   = "secret"
	notText  = "not text"
	tooLarge = "too large to show"
	private  = "a private file"
	passedOn = "shown where it is used"
)

// ordering are the parameters of a class that count. The others act only through its resources.
var ordering = []string{"before", "require", "notify", "subscribe", "stage", "noop", "schedule"}

// contents are the parameters that say what a resource writes.
var contents = []string{"content", "value", "changes"}

// An outliner makes one Outline.
type outliner struct {
	*Whole
	hide  func(string) string
	read  func(name string) ([]byte, error)
	room  int
	quiet map[string]bool // what a fragment can call a concat that shows no diff
}

// Outline takes a function that masks a text, and one that reads a file of the code if it may be shown.
func (w *Whole) Outline(hide func(string) string, read func(name string) ([]byte, error)) *Outline {
	o := &outliner{Whole: w, hide: hide, read: read, room: maxFiles, quiet: map[string]bool{}}
	var order []string
	for _, r := range w.Resources {
		if order = append(order, r.ref()); r.Type == "Concat_file" && showsNoDiff(r) {
			o.quiet[r.Title], o.quiet[r.text("path")], o.quiet[r.text("tag")] = true, true, true
		}
	}
	delete(o.quiet, "")
	outline := &Outline{Sum: w.Sum, Order: sum(order, w.Edges), Resources: map[string]entry{}}
	guarded := o.containersOfSecrets()
	for _, r := range w.Resources {
		outline.Resources[sum(r.ref())] = entry{hide(r.ref()), o.values(r, guarded[r.ref()])}
	}
	return outline
}

// Hide masks what has become known as a secret since the outline was made.
func (o *Outline) Hide(hide func(string) string) {
	for key, e := range o.Resources {
		for name, v := range e.Values {
			v.Text = hide(v.Text)
			e.Values[name] = v
		}
		o.Resources[key] = entry{hide(e.Name), e.Values}
	}
}

// showsNoDiff knows the words of ini_setting, and of the OpenStack modules' settings, too.
func showsNoDiff(r resource) bool {
	return slices.Contains([]string{"false", "no", "md5"}, r.text("show_diff")) || r.text("secret") == "true"
}

// hidesContent reports whether Puppet would keep a resource's content out of its diffs.
func (o *outliner) hidesContent(r resource) bool {
	return showsNoDiff(r) || slices.Contains(r.Sensitive, "source") || r.Type == "Concat_fragment" && (o.quiet[r.text("target")] || o.quiet[r.text("tag")])
}

func (o *outliner) hides(r resource, name string) bool {
	return slices.Contains(r.Sensitive, name) || slices.Contains(o.source.Redacted[r.Type], name) || holds(r.Parameters[name], "Sensitive") ||
		mask.NamesSecret(strings.TrimSuffix(name, "_hash")) || slices.Contains(contents, name) && o.hidesContent(r)
}

// containersOfSecrets returns those that hold a resource with a hidden value, since one of their parameters may be that value.
func (o *outliner) containersOfSecrets() map[string]bool {
	containers, guarded := map[string][]string{}, map[string]bool{}
	for _, edge := range o.Edges {
		containers[edge.Target] = append(containers[edge.Target], edge.Source)
	}
	var guard func(ref string)
	guard = func(ref string) {
		for _, container := range containers[ref] {
			if !guarded[container] {
				guarded[container] = true
				guard(container)
			}
		}
	}
	for _, r := range o.Resources {
		for name := range r.Parameters {
			if o.hides(r, name) {
				guard(r.ref())
			}
		}
	}
	return guarded
}

func (o *outliner) values(r resource, guarded bool) values {
	e := values{}
	for name, data := range r.Parameters {
		text, orders := r.text(name), slices.Contains(ordering, name)
		v := value{Sum: sum(data, slices.Contains(r.Sensitive, name))}
		isText := bytes.HasPrefix(data, []byte(`"`))
		switch v.IsFile = isText && (strings.Contains(text, "\n") || name == "content"); {
		case r.Type == "Class" && !orders:
			continue
		case o.hides(r, name), guarded && !orders:
			v.Withheld = secret
		case holds(data, "Binary"):
			v.Withheld = notText
		case v.IsFile && o.isContainer(r): // the resource that gets it has the diff
			v.Withheld = passedOn
		default:
			if !v.IsFile {
				text = string(data)
			}
			v.Text, v.Withheld = o.shown(text)
		}
		e[name] = v
	}
	for _, f := range o.source.Served[r.ref()] {
		o.addServed(e, r, f)
	}
	return e
}

func (o *outliner) shown(text string) (_, withheld string) {
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		return "", secret
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", notText
	case len(text) > maxFile:
		return "", tooLarge
	}
	return o.hide(text), ""
}

// addServed adds what the file server has. The first source that has a name gives it.
func (o *outliner) addServed(e values, r resource, f Served) {
	name := strings.TrimSuffix("source "+o.hide(f.Name), " .")
	if name == "source" {
		name = "source's content"
	}
	if f.Error != "" || f.Type == "directory" && f.Name == "." {
		return
	}
	if strings.Contains(name, mask.Hidden) { // several names may look alike, so one value stands for them all
		e[name] = value{Sum: sum(e[name].Sum, f.Name, f.Type, f.Digest, f.Destination, f.Mode), Withheld: secret}
		return
	}
	if e[name].IsFile {
		return
	}
	if permissions := r.text("source_permissions"); permissions != "" && permissions != "ignore" {
		text, _ := json.Marshal(fmt.Sprintf("%04o %v:%v", f.Mode, f.Owner, f.Group))
		e[name+" mode"] = value{Sum: sum(text), Text: string(text)}
	}
	v := value{Sum: sum(f.Type, f.Digest, f.Destination), IsFile: f.Type == "file"}
	switch {
	case !v.IsFile:
		v.Text = o.hide(strings.TrimSuffix("a "+f.Type+" to "+f.Destination, " to "))
	case o.hidesContent(r):
		v.Withheld = secret
	case f.InTree == "":
		v.Withheld = private
	case f.Size > min(maxFile, o.room):
		v.Withheld = tooLarge
	default:
		data, err := o.read(f.InTree)
		if v.Text, v.Withheld = o.shown(string(data)); err != nil {
			v.Withheld = private
		}
		o.room -= len(v.Text)
	}
	e[name] = v
}
