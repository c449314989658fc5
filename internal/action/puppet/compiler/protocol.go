package compiler

import (
	"encoding/json"

	"bridge/internal/action/puppet/catalog"
)

// A Request asks for a host's catalog, unless one of the last group of fields is set.
type Request struct {
	Certname    string         `json:"certname"`
	Extensions  map[string]any `json:"extensions"`
	Environment Environment    `json:"environment"`
	Rules       any            `json:"rules"` // as hooks/compile.rb takes them
	Debug       bool           `json:"debug"`

	Facts   json.RawMessage `json:"facts,omitempty"`   // as the host reported them
	Given   map[string]any  `json:"given,omitempty"`   // the facts that the bastion gives it
	Digest  string          `json:"digest,omitempty"`  // the host's digest_algorithm
	Libdir  string          `json:"libdir,omitempty"`  // the host's libdir
	ENC     string          `json:"enc,omitempty"`     // the ENC's answer
	Version string          `json:"version,omitempty"` // of the catalog
	// FindCycle asks the compiler to look for a dependency cycle, which is otherwise left to the
	// host.
	FindCycle bool `json:"find_cycle,omitempty"`

	// Secrets are put in remote.SecretsDir. One called SecretsLayer is a hiera.yaml,
	// whose levels come before those of the global layer.
	Secrets     map[string][]byte `json:"secrets"`
	HieraConfig string            `json:"hiera_config,omitempty"` // replaces the master's
	PublicKeys  []string          `json:"public_keys"`
	EyamlKey    bool              `json:"eyaml_key"` // whether Helpers.Decrypt has a key

	Question   any             `json:"question,omitempty"` // a key to look up
	Metadata   json.RawMessage `json:"metadata,omitempty"` // a host's question to the file server
	Content    json.RawMessage `json:"content,omitempty"`  // a host's request for a file's content
	Mounts     []string        `json:"mounts,omitempty"`   // the mounts that Metadata and Content may use
	Report     string          `json:"report,omitempty"`   // a host's report, for Processors
	Processors []string        `json:"processors,omitempty"`
}

// SecretsLayer is the name of a file among a request's Secrets.
const SecretsLayer = ".hiera.yaml"

// An Environment says where the code is, by the paths that it has on the bastion.
type Environment struct {
	Name       string   `json:"name"`
	Folder     string   `json:"folder"`
	Manifest   string   `json:"manifest"`
	Modulepath []string `json:"modulepath"`
	// Places pair each folder of the code with its name in the shipped tree. Both end in a slash.
	Places [][2]string `json:"places"`
	// Exits are the symlinks in the code whose targets are not copied for the compiler. Each ends
	// in a slash.
	Exits []string `json:"exits"`
	// Unshown are the private files and folders, by their names in the shipped tree.
	Unshown []string `json:"unshown"`
}

// Helpers answer the questions that a compile asks while it runs.
type Helpers struct {
	Collect func(query string) ([]byte, error) // returns other hosts' exports, as JSON
	Decrypt func(base64 string) ([]byte, error)
	Show    func(pattern string) error // adds the environments whose names match
}

// A Reply is the result of a Request. Its texts may hold its Secrets.
type Reply struct {
	Error   string   `json:"error"`
	Log     []string `json:"log"`
	Secrets [][]byte `json:"secrets"`
	Choices []Choice `json:"choices"`
	Trace   []byte   `json:"trace"` // what it read, as package inputs takes it

	ForHost json.RawMessage   `json:"for_host"`
	Classes []string          `json:"classes"`
	Mounts  []string          `json:"mounts"` // those of the file server that the catalog names
	Exports []json.RawMessage `json:"exports"`
	Stored  json.RawMessage   `json:"stored"` // what PuppetDB would be sent
	Answer  json.RawMessage   `json:"answer"` // to the Question

	Served   map[string][]catalog.Served `json:"served"`   // by resource
	Redacted map[string][]string         `json:"redacted"` // by type, the parameters whose values Puppet does not log
	Private  [][]byte                    `json:"private"`  // what is in the private files that it used
	Cycle    string                      `json:"cycle"`
	NoGraph  string                      `json:"no_graph"` // why FindCycle could not be done
}

// A Choice is a data file that has a variable in its path.
type Choice struct {
	File      string         `json:"file"`      // empty if the path led to none
	Facts     [][]string     `json:"facts"`     // the paths of those variables that the host reported
	Variables map[string]any `json:"variables"` // those that the manifest may have set, with their values
	Encrypted bool           `json:"encrypted"` // a value of the file was decrypted
}

// A message is a line from the compiler: a question for the Helpers, or else the Reply.
type message struct {
	Collect string `json:"collect"`
	Decrypt string `json:"decrypt"`
	Show    string `json:"show"`
	Reply
	Cost float64 `json:"cost"` // in CPU seconds
}
