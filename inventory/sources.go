package inventory

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/secrets/sops"
	"bridge/internal/secrets/vault"
	"bridge/internal/system/filestamp"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/internal/text/yaml11"
)

// sources are the inventory's files, parsed. Nothing is applied until all are
// read, because a late file can make an early group one that disables.
type sources struct {
	opts    Options
	skipped []os.FileInfo // the emergency and generated-groups files
	steps   []func(*builder) error
	feeds   map[string][]string // for each group, the groups whose hosts all belong to it
	vars    []*varsFolder

	files         []os.FileInfo // every source, and every file of a folder that is one
	stamps        filestamp.Set // of all that has been read
	plugins       []*openstackFile
	scripts       []Region
	outputs       map[string]*savedScript // by absolute path
	encrypted     map[string][]byte       // the text of each file that has been decrypted
	locked        []lockedFile
	unmerged      map[string]bool // variables that MergingConfig has been warned of
	renamedGroups int             // groups that had to be renamed
}

func (s *sources) add(step func(*builder) error) { s.steps = append(s.steps, step) }

const maxFolderDepth = 20

var (
	ignoredInFolder        = regexp.MustCompile(`^\.|^#.*#$|^(host_vars|group_vars|vars_plugins)$|(~|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry))$`)
	leftover               = regexp.MustCompile(`\.(old|save|rpmsave|rpmnew|dpkg-\w+)$`)
	looksLikeEmergencyFile = regexp.MustCompile(`(?i)^(emergency|disabled).*\.txt$`)
)

func readSources(ctx context.Context, opts Options) (*sources, error) {
	s := &sources{opts: opts, feeds: map[string][]string{}, outputs: map[string]*savedScript{}, encrypted: map[string][]byte{}, unmerged: map[string]bool{}}
	for _, file := range []string{opts.Emergency, opts.GeneratedGroups} {
		if info, err := os.Stat(file); err == nil {
			s.skipped = append(s.skipped, info)
		}
	}
	for _, source := range opts.Sources {
		if err := s.read(ctx, source, 0); err != nil {
			return nil, err
		}
		dir := filepath.Clean(source)
		info, err := os.Stat(source)
		if err != nil || !info.IsDir() {
			dir = filepath.Dir(source)
		}
		folder, err := s.openVarsFolder(dir)
		if err != nil {
			return nil, err
		}
		s.vars = append(slices.DeleteFunc(s.vars, func(f *varsFolder) bool { return f.dir == dir }), folder)
	}
	s.warnOfUnreadDisables()
	return s, nil
}

func (s *sources) read(ctx context.Context, path string, depth int) error {
	if path != s.opts.GeneratedGroups {
		s.stamps.Add(path)
	}
	info, err := os.Stat(path)
	s.files = append(s.files, info)
	switch {
	case path == s.opts.GeneratedGroups && path != "", holdsFile(s.skipped, info):
		return nil
	case err != nil:
		return fmt.Errorf("cannot read an inventory source: %w; restore it, or correct inventory.sources", err)
	case info.IsDir():
		return s.readFolder(ctx, path, depth)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file; move it out of the inventory", path)
	case isProgram(path):
		return s.readScript(ctx, path, info)
	case info.Size() == 0 && (filepath.Ext(path) == ".json" || info.Mode()&0o111 != 0):
		s.opts.Warn(path + " is empty, as after a failed export, so it gives no hosts and no disables; write it again, or remove it")
	}
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("cannot read an inventory source: %w", err)
	}
	if vault.IsEncrypted(text) {
		s.encrypted[path] = text
		text, err = s.decrypt(textfile.Pos{File: path}, text)
	}
	err = cmp.Or(err, checkPlainRoster(path, text))
	switch {
	case err != nil:
		return err
	case sops.IsEncrypted(text):
		return fmt.Errorf("%s is encrypted with sops, which only group_vars and host_vars may be; move its secrets there, or use ansible-vault", path)
	case commentedJSON(text):
		return fmt.Errorf("%s is JSON that starts with a comment, which JSON cannot have; remove the comment", path)
	case isHostList(text):
		return s.readSavedList(path, text)
	case isYAML(path, text):
		return s.readYAML(path, text)
	case isRules(path, text):
		return s.addRules(groups.ParseRules(path, text))
	}
	return s.readINI(path, text)
}

func (s *sources) readFolder(ctx context.Context, dir string, depth int) error {
	if depth > maxFolderDepth {
		return fmt.Errorf("%s is nested deeper than the limit of %d folders; look for a link that loops", dir, maxFolderDepth)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("cannot read an inventory source: %w", err)
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case looksLikeEmergencyFile.MatchString(name) && path != s.opts.Emergency:
			return fmt.Errorf("%s would be skipped for its .txt, and so disable nothing; name it in inventory.emergency, or rename it", path)
		case ignoredInFolder.MatchString(name) && name != "groups.txt":
			continue
		case leftover.MatchString(name):
			s.opts.Warn(path + " looks like a leftover, and is read as a source, as Ansible does; move it away")
		}
		if err := s.read(ctx, path, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// firstLine returns the first line that is neither blank nor a comment.
func firstLine(text []byte) string {
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' && line[0] != ';' {
			return string(line)
		}
	}
	return ""
}

var yamlStart = regexp.MustCompile(`^(---|%YAML|\{|-(\s|$)|\[(\s*["'\]]|$|[^\]]*,)|("[^"]*"|'[^']*'|[^\s=#]*[^\s=#:])\s*:(\s|$))`)

// isYAML tells YAML from INI by content, since Ansible reads either under any name.
func isYAML(file string, text []byte) bool {
	line := firstLine(text)
	return yamlStart.MatchString(line) || line == "" && hasYAMLName(file) && !bytes.Contains(text, []byte(";"))
}

var commentThenJSON = regexp.MustCompile(`\A(?:\s*(?:(?://|[#;]).*\n|/\*(?s:.*?)\*/))+\s*(\{)`)

// commentedJSON reports whether a text is JSON after a comment, and so no kind of source.
// With YAML's comments, a YAML inventory may look the same.
func commentedJSON(text []byte) bool {
	at := commentThenJSON.FindSubmatchIndex(text)
	return at != nil && (isHostList(text[at[2]:]) || !yamlComments.Match(text[:at[2]]))
}

var yamlComments = regexp.MustCompile(`\A(\s*#.*\n)*\s*\z`)

func hasYAMLName(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(file))
}

func isTxt(file string) bool { return strings.EqualFold(filepath.Ext(file), ".txt") }

var anySection = regexp.MustCompile(`(?m)^\s*\[`)

// isRules tells a groups.txt from a list of hosts.
func isRules(file string, text []byte) bool {
	line, _ := cutComment(firstLine(text))
	fields := strings.Fields(line)
	return strings.EqualFold(filepath.Base(file), "groups.txt") && !strings.HasPrefix(line, "[") ||
		isTxt(file) && len(fields) > 1 && !assignment.MatchString(fields[1]) && !anySection.Match(text)
}

// plugin returns the short name of the plugin that a YAML file is for, or "".
func plugin(root *yaml11.Node) string {
	name := root.Get("plugin").Text
	return name[strings.LastIndex(name, ".")+1:]
}

func (s *sources) readYAML(file string, text []byte) error {
	root, err := yaml11.Parse(file, yaml11.FromJSON(text))
	if line := jsonFault(text); err != nil && line > 0 && filepath.Ext(file) == ".json" {
		return textfile.Pos{File: file, Line: line}.Errorf("not valid JSON; correct it, and remove any comment")
	} else if err != nil {
		return err
	}
	switch name := plugin(root); name {
	case "":
		if isRoster(root) {
			return s.readRoster(root)
		}
		return s.readGroups(root)
	case "yamlgroup":
		return s.addRules(groups.ParseYAMLGroups(file, text))
	case "constructed":
		c, err := parseConstructed(root)
		if err != nil {
			return err
		}
		s.add(func(b *builder) error {
			err := c.checkServerFields()
			if err != nil && len(b.servers) > 0 {
				b.warn(err.Error())
			}
			return b.construct(c)
		})
		return nil
	case "openstack":
		return s.readOpenStack(root)
	default:
		return root.Get("plugin").Errorf("bridge has no plugin %q; %s", name, suggest.OneOf(name, []string{"yamlgroup", "constructed", "openstack"}))
	}
}

func (s *sources) addRules(rules []groups.Rule, err error) error {
	for _, r := range rules {
		if r.Pattern != nil {
			s.feeds[r.Group] = append(s.feeds[r.Group], r.Pattern.Names()...)
		}
	}
	s.add(func(b *builder) error { return b.applyRules(rules) })
	return err
}

func (s *sources) addChild(pos textfile.Pos, parent, child string, mustExist bool) error {
	if err := groups.CheckName(child); err != nil {
		return pos.Errorf("%w", err)
	}
	s.feeds[parent] = append(s.feeds[parent], child)
	s.add(func(b *builder) error { return b.addChild(pos, parent, child, mustExist) })
	return nil
}

func (s *sources) addGroup(pos textfile.Pos, name string) error {
	if err := groups.CheckName(name); err != nil {
		return pos.Errorf("%w", err)
	}
	s.add(func(b *builder) error {
		b.define(name)
		return nil
	})
	return nil
}
