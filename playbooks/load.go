package playbooks

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"bridge/groups"
	"bridge/internal/ansible/template"
	"bridge/internal/yaml11"
)

// Load reads and validates a playbook. An error gives the file, the line and
// the remedy.
func Load(file string) (*Playbook, error) {
	root, err := yaml11.Read(file)
	if err != nil {
		return nil, err
	}
	if len(root.Items) == 0 {
		return nil, root.Errorf(`no plays here; a playbook is a list, so start each play with "- hosts: PATTERN"`)
	}
	book := &Playbook{File: file}
	for _, n := range root.Items {
		plays, err := readPlays(n)
		if err != nil {
			return nil, err
		}
		book.Plays = append(book.Plays, plays...)
	}
	return book, nil
}

// playKeys is a play as it is written. Its fields that hold an Action are the
// one list of the kinds of action.
type playKeys struct {
	Name              string        `yaml:"name"`
	Hosts             []string      `yaml:"hosts"`
	Puppet            *Puppet       `yaml:"puppet"`
	Salt              *Salt         `yaml:"salt"`
	Run               *Run          `yaml:"run"`
	Files             *Files        `yaml:"files"`
	Certificate       *Certificate  `yaml:"certificate"`
	Orchestrate       *Orchestrate  `yaml:"orchestrate"`
	Roles             []puppetRole  `yaml:"roles"`
	Check             string        `yaml:"check"`
	ConfirmLogin      *bool         `yaml:"confirm_login"`
	Serial            []Batch       `yaml:"serial"`
	MaxFailPercentage *float64      `yaml:"max_fail_percentage"`
	Pause             time.Duration `yaml:"pause"`
	Rollback          bool          `yaml:"rollback"`
	Timeout           time.Duration `yaml:"timeout"`
	Remaining         bool          `yaml:"remaining"`
	Register          string        `yaml:"register"`
	ReadOnly          bool          `yaml:"read_only"`
}

// Kind returns the key that names the play's action in a playbook, such as "puppet".
func (p *Play) Kind() string {
	for field := range reflect.TypeFor[playKeys]().Fields() {
		if field.Type == reflect.TypeOf(p.Action) {
			return field.Tag.Get("yaml")
		}
	}
	return ""
}

func readPlay(written *yaml11.Node) (Play, error) {
	n, err := fromAnsible(written)
	if err != nil {
		return Play{}, err
	}
	var keys playKeys
	if err := n.Decode(&keys); err != nil {
		return Play{}, err
	}
	play := Play{
		Hosts: strings.Join(keys.Hosts, ","), Check: keys.Check, ConfirmLogin: keys.ConfirmLogin, Serial: keys.Serial,
		MaxFailPercentage: keys.MaxFailPercentage, Pause: keys.Pause, Rollback: keys.Rollback, Timeout: keys.Timeout, Remaining: keys.Remaining,
		Register: keys.Register, ReadOnly: keys.ReadOnly, Source: n.String(),
	}
	play.Name = cmp.Or(keys.Name, play.Hosts)
	if len(keys.Roles) > 0 {
		play.Timeout = cmp.Or(play.Timeout, time.Duration(keys.Roles[0].Timeout))
		play.Ansible = readAnsible(written)
		if _, err := fromJinja(n.Get("hosts"), false); err != nil {
			return Play{}, err
		}
	}
	if play.Action, err = keys.action(n); err != nil {
		return Play{}, err
	}
	return play, play.validate(n)
}

// action returns the one action that the play n has.
func (k *playKeys) action(n *yaml11.Node) (Action, error) {
	actions := map[string]Action{}
	for field, value := range reflect.ValueOf(k).Elem().Fields() {
		if value.Kind() == reflect.Pointer && value.IsNil() {
			value = reflect.New(field.Type.Elem()) // a key with nothing under it
		}
		if action, ok := value.Interface().(Action); ok {
			actions[field.Tag.Get("yaml")] = action
		}
	}
	var chosen *yaml11.Node
	for _, p := range n.Pairs {
		if actions[p.Key.Text] == nil && (p.Key.Text != "roles" || len(k.Roles) == 0) {
			continue
		}
		if chosen != nil {
			return nil, p.Key.Errorf("this play has both %s and %s; make two plays", chosen.Text, p.Key.Text)
		}
		chosen = p.Key
	}
	if chosen == nil {
		return nil, n.Errorf("this play has no action; add one of %s", strings.Join(slices.Sorted(maps.Keys(actions)), ", "))
	}
	action := actions[chosen.Text]
	if len(k.Roles) > 1 {
		return nil, n.Get("roles").Errorf("the puppet role is listed twice; make two plays")
	} else if len(k.Roles) == 1 {
		action = k.Roles[0].action()
	}
	if err := action.validate(); err != nil {
		return nil, chosen.Errorf("%w", err)
	}
	return action, nil
}

// onlyLocalhost also matches Ansible's habit of writing localhost:!disabled.
var onlyLocalhost = regexp.MustCompile(`^localhost([:,]\s*[!&][^:,]+)*$`)

func (p *Play) validate(n *yaml11.Node) error {
	if p.Hosts == "" {
		return n.Errorf(`this play has no hosts; add "hosts: PATTERN", in quotes if it starts with ! & or *`)
	}
	if _, err := groups.ParsePattern(p.Hosts); err != nil {
		return n.Get("hosts").Errorf("%w", err)
	}
	if err := template.CheckCommand(p.Check); err != nil {
		return n.Get("check").Errorf("%w", err)
	}
	_, runs := p.Action.(*Run)
	steps, _ := p.Action.(*Orchestrate)
	switch {
	case p.Pause > 0 && len(p.Serial) == 0 && (steps == nil || steps.SLS == ""): // the steps of an orchestration file have their own batches
		return n.Get("pause").Errorf("a pause comes between batches, and this play has none; add serial, such as [1, 50%%]")
	case p.Rollback && !p.Applies():
		return n.Get("rollback").Errorf("rollback works only for a puppet, salt or orchestrate play, since no other applies a commit; make this command the check of such a play")
	case p.Rollback && p.MaxFailPercentage == nil && p.Ansible == nil:
		return n.Get("rollback").Errorf("a rollback begins when the gate closes, and this play has none; add max_fail_percentage, such as 0")
	case p.MaxFailPercentage != nil && !(*p.MaxFailPercentage >= 0 && *p.MaxFailPercentage <= 100):
		return n.Get("max_fail_percentage").Errorf("max_fail_percentage is out of range; use 0 to 100")
	case p.Register != "" && (!runs || !onlyLocalhost.MatchString(p.Hosts)):
		return n.Get("register").Errorf("register works only for a run play on localhost; move the command there")
	case p.Register != "" && !word.MatchString(p.Register):
		return n.Get("register").Errorf("%q cannot be a variable; use letters, digits and _", p.Register)
	case p.ReadOnly && !runs:
		return n.Get("read_only").Errorf("read_only works only for a run play; use --noop for a dry run")
	}
	return nil
}
