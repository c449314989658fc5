package playbooks_test

import (
	"fmt"

	"bridge/playbooks"
)

func ExampleLoad() {
	book, err := playbooks.Load("testdata/git.yaml")
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, play := range book.Plays {
		switch action := play.Action.(type) {
		case *playbooks.Run:
			fmt.Println(play.Name, "runs", action.Command)
		case *playbooks.Puppet:
			fmt.Println(play.Name, "applies Puppet within", play.Timeout, "with", action.Facts)
		}
	}
	// Output:
	// localhost runs git -C /opt/project-config rev-parse HEAD
	// git servers applies Puppet within 1h0m0s with map[project_config_ref:{{ config_ref }}]
}
