package inventory

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"bridge/clouds"
	"bridge/internal/ansible/plugin"
	"bridge/internal/ansible/script"
	"bridge/internal/ansible/source"
	"bridge/internal/ansible/vars"
	"bridge/internal/text/textfile"
	"bridge/inventory/internal/emergency"
	"bridge/inventory/internal/listing"
)

// sources are the inventory's files, parsed. Nothing is applied until all are
// read, because a later file can make an earlier group one that disables.
type sources struct {
	opts    Options
	parser  *source.Parser
	vars    *vars.Reader  // its Stamps hold the sources' too
	skipped []os.FileInfo // the emergency and generated-groups files
	seen    []os.FileInfo // every source, and every file of a folder that is one

	files   []sourceFile // in order
	folders []*vars.Folder
	plugins []*plugin.OpenStack
	scripts []*listing.Script
	byPath  map[string]*listing.Script // the same, by absolute path

	serverVars serverVars // shared by both builds
}

// A sourceFile is one file, or the output of one script.
type sourceFile struct {
	source.File
	script string   // the script's path, if it is one
	stale  []string // the script's hosts, if an old output stands in
}

var (
	ignoredInFolder        = regexp.MustCompile(`^\.|^#.*#$|^(host_vars|group_vars|vars_plugins)$|(~|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry))$`)
	leftover               = regexp.MustCompile(`\.(old|save|rpmsave|rpmnew|dpkg-\w+)$`)
	looksLikeEmergencyFile = regexp.MustCompile(`(?i)^(emergency|disabled).*\.txt$`)
)

func readSources(ctx context.Context, opts Options) (*sources, error) {
	s := &sources{opts: opts, vars: opts.varsReader(), byPath: map[string]*listing.Script{}}
	s.serverVars = serverVars{map[*clouds.Server]map[string]any{}, map[[7]string]map[string]any{}}
	s.parser = &source.Parser{Vars: s.vars, Warn: opts.Warn, Secret: opts.secret, HoldsPatterns: emergency.Disables}
	for _, file := range []string{opts.Emergency, opts.GeneratedGroups} {
		if info, err := os.Stat(file); err == nil {
			s.skipped = append(s.skipped, info)
		}
	}
	for _, path := range opts.Sources {
		if err := s.read(ctx, path, 0); err != nil {
			return nil, err
		}
		dir := filepath.Clean(path)
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() {
			dir = filepath.Dir(path)
		}
		folder, err := s.vars.OpenFolder(dir)
		if err != nil {
			return nil, err
		}
		s.folders = append(slices.DeleteFunc(s.folders, func(f *vars.Folder) bool { return f.Dir == dir }), folder)
	}
	s.warnOfUnreadDisables()
	return s, nil
}

// read reads one file, script or folder.
func (s *sources) read(ctx context.Context, path string, depth int) error {
	if path != s.opts.GeneratedGroups {
		s.vars.Stamps.Add(path)
	}
	info, err := os.Stat(path)
	s.seen = append(s.seen, info)
	switch {
	case path == s.opts.GeneratedGroups && path != "", holdsFile(s.skipped, info):
		return nil
	case err != nil:
		return fmt.Errorf("cannot read an inventory source: %w; restore it, or correct inventory.sources", err)
	case info.IsDir():
		return s.readFolder(ctx, path, depth)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file; move it out of the inventory", path)
	case script.IsProgram(path):
		return s.readScript(ctx, path, info)
	case info.Size() == 0 && (filepath.Ext(path) == ".json" || info.Mode()&0o111 != 0):
		s.opts.Warn(path + " is empty, as after a failed export, so it gives no hosts and no disables; write it again, or remove it")
	}
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("cannot read an inventory source: %w", err)
	}
	f, err := s.parser.Parse(path, text)
	if err == nil && f.OpenStack != nil {
		s.plugins = append(s.plugins, f.OpenStack)
		err = f.OpenStack.ChooseClouds(s.opts.CloudOptions, s.opts.Dir, s.opts.Warn)
	}
	s.files = append(s.files, sourceFile{File: f})
	return err
}

func (s *sources) readFolder(ctx context.Context, dir string, depth int) error {
	if depth > vars.MaxFolderDepth {
		return fmt.Errorf("%s is nested deeper than the limit of %d folders; look for a link that loops", dir, vars.MaxFolderDepth)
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

// readScript adds the output of an inventory script. It runs the script only once, however often it is named.
func (s *sources) readScript(ctx context.Context, path string, info fs.FileInfo) error {
	if info.Mode()&0o111 == 0 {
		text, err := textfile.Read(path)
		if err == nil && source.FirstLine(text) == "" {
			return nil
		}
		return fmt.Errorf("%s is an inventory script that is not executable, so its hosts and disables are unknown; run chmod +x on it, or move it out of the inventory", path)
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	answer := s.byPath[abs]
	if answer == nil {
		answer, err = listing.RunScript(ctx, path, abs, script.Options{Dir: s.opts.Dir, Timeout: s.opts.ScriptTimeout, Parser: s.parser}, s.opts.listing())
		if err != nil {
			return err
		}
		s.scripts, s.byPath[abs] = append(s.scripts, answer), answer
	}
	if answer.Listed.IsZero() {
		return nil
	}
	list, err := s.parser.ParseOutput(path, answer.List, answer.Hosts)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	f := sourceFile{script: path}
	if answer.State == listing.Stale {
		f.stale = list.Hosts()
	}
	f.File, err = s.parser.FromList(list)
	s.files = append(s.files, f)
	return err
}
