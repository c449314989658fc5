package salt

import (
	_ "embed"

	"bridge/internal/remote"
)

//go:embed renderer/bridge_data.py
var dataModule []byte

// instructions are what host/executors/bridge_call.py is told about a call.
type instructions struct {
	// args follow those on the command line. They may hold secrets, which must
	// stay out of an argv.
	args []any
	// typed says that args are as an operator typed them, to be read as YAML.
	typed bool
	// report has the host update its mine afterwards, and send its grains.
	report bool
	answer func(question string) ([]byte, error) // for mine.get; may be nil
}

func (i instructions) addTo(job *remote.Job) error {
	told := &Map{}
	told.set("args", i.args)
	told.set("typed", i.typed)
	told.set("report", i.report)
	data, err := told.MarshalJSON()
	job.Secrets = append(job.Secrets, remote.File{Name: "salt/host/utils/bridge_data.py", Data: dataModule})
	job.Files, job.Answer = append(job.Files, remote.File{Name: "call.json", Data: data}), i.answer
	return err
}
