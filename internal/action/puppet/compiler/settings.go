package compiler

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/internal/system/program"
	"bridge/internal/system/store"
	"bridge/internal/worker"
)

// ErrNoPuppet means that the bastion has no Puppet.
var ErrNoPuppet = errors.New("it has no Puppet; install puppet-agent or openvox-agent there, and leave the agent's service off")

// A Master says where the compiler takes its settings from.
type Master struct {
	Config  string `json:"config"`  // its puppet.conf; by default the bastion's own
	Codedir string `json:"codedir"` // unless Config sets it; by default Puppet's own
	Name    string `json:"name"`    // the bastion's host name
}

// Settings are what Puppet makes of a Master, under the names that puppet.conf has for them.
type Settings struct {
	store.Versioned
	Master Master   `json:"master"`
	Ruby   []string `json:"ruby"`
	Stamp  string   `json:"stamp"` // a digest of everything that the settings were read from

	Version             string   `json:"version"`
	Eyaml               bool     `json:"eyaml"` // hiera-eyaml is installed
	Config              string   `json:"config"`
	Confdir             string   `json:"confdir"`
	Codedir             string   `json:"codedir"`
	Vardir              string   `json:"vardir"`
	Basemodulepath      string   `json:"basemodulepath"`
	HieraConfig         string   `json:"hiera_config"`
	Fileserverconfig    string   `json:"fileserverconfig"`
	DefaultManifest     string   `json:"default_manifest"`
	OnlyDefaultManifest string   `json:"disable_per_environment_manifest"`
	NodeTerminus        string   `json:"node_terminus"`
	ExternalNodes       string   `json:"external_nodes"`
	Reports             string   `json:"reports"`
	Named               []string `json:"named"` // the names of the settings that Config sets
}

// FindPuppet returns the bastion's puppet command.
func FindPuppet() (string, error) {
	for _, name := range []string{"puppet", "/opt/puppetlabs/bin/puppet"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoPuppet
}

// A Site says where a master's files are, since they may be those of a ref.
type Site interface {
	Moved(path string) string
	ShowRef(*exec.Cmd)
}

// ReadSettings asks Puppet for a master's settings. That takes about a second, so unless memo is
// empty, the answer is cached in that file until Puppet, bridge or the config changes.
func ReadSettings(ctx context.Context, m Master, site Site, memo string) (*Settings, error) {
	puppet, err := FindPuppet()
	if err != nil {
		return nil, err
	}
	s := &Settings{}
	if store.Read(memo, s) == nil && s.Master == m && s.Stamp == s.stamp(site, puppet) {
		return s, nil
	}
	s = &Settings{Master: m, Ruby: worker.Interpreter(puppet, "ruby", "ruby")}
	if s.Ruby == nil {
		return nil, fmt.Errorf("it cannot tell which Ruby runs %s; put Puppet's own command first in the PATH", puppet)
	}
	if s.Ruby[0], err = exec.LookPath(s.Ruby[0]); err != nil {
		return nil, err
	}
	script, _ := scripts.ReadFile("settings.rb")
	setup, _ := json.Marshal(m)
	ask := string(script) + "begin; Bridge::Settings.load(JSON.parse(ARGV[0])); puts JSON.generate(Bridge::Settings.describe); rescue => e; abort e.message; end"
	answer, err := program.Command{
		Args: append(slices.Clip(s.Ruby), "-e", ask, string(setup)), Dir: "/", Timeout: time.Minute, Adjust: site.ShowRef,
	}.Output(ctx)
	if err == nil {
		err = json.Unmarshal(answer, s)
	}
	if err != nil {
		return nil, fmt.Errorf("its Puppet cannot read the master's settings: %w", err)
	}
	if s.Stamp = s.stamp(site, puppet); memo != "" {
		_ = store.WriteCheaply(memo, s) // otherwise the next run asks again
	}
	return s, nil
}

func (s *Settings) stamp(site Site, puppet string) string {
	sum := sha256.New()
	for _, file := range []string{puppet, "/proc/self/exe"} {
		if info, err := os.Stat(file); err == nil {
			fmt.Fprintln(sum, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	config, _ := os.ReadFile(site.Moved(s.Config))
	_, err := os.Stat(site.Moved(filepath.Join(s.Codedir, "hiera.yaml"))) // the default of hiera_config depends on it
	fmt.Fprintf(sum, "%t %s", err == nil, config)
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Files returns the content of the master's own files, by their paths.
func (s *Settings) Files(site Site) (map[string][]byte, error) {
	files := map[string][]byte{}
	for setting, file := range map[string]string{"config": s.Config, "hiera_config": s.HieraConfig, "fileserverconfig": s.Fileserverconfig} {
		data, err := os.ReadFile(site.Moved(file))
		switch {
		case err == nil:
			files[file] = data
		case setting != "config" && slices.Contains(s.Named, setting):
			return nil, fmt.Errorf("%s sets %s: %w; copy that file from the master, or correct the setting", s.Config, setting, err)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return files, nil
}

// Processors returns the report processors to run. It leaves out store, log and puppetdb, which
// bridge's own records replace.
func (s *Settings) Processors() []string {
	names := strings.FieldsFunc(s.Reports, func(r rune) bool { return r == ',' || r == ' ' })
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains([]string{"none", "store", "log", "puppetdb"}, name) })
}
