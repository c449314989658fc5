package logrotate_test

import (
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"bridge/logrotate"
)

func Example() {
	dir, err := os.MkdirTemp("", "logs")
	check(err)
	defer os.RemoveAll(dir)

	for _, text := range []string{"first", "second"} {
		run, err := logrotate.Begin(dir, time.Now())
		check(err)
		file, err := run.Append(logrotate.HostLog("web01"))
		check(err)
		fmt.Fprintln(file, "the", text, "run")
		check(file.Close())
		check(run.End())
		check(logrotate.Rotate(dir, logrotate.Options{Plain: 1, Keep: 7 * 24 * time.Hour}))
	}

	// The first run is compressed by now, and reads like the second.
	ids, err := logrotate.List(dir)
	check(err)
	for _, id := range ids {
		file, err := logrotate.Open(dir, id, logrotate.HostLog("web01"))
		check(err)
		_, err = io.Copy(os.Stdout, file)
		check(err)
		check(file.Close())
	}
	// Output:
	// the first run
	// the second run
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
