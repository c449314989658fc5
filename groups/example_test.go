package groups_test

import (
	"fmt"
	"log"

	"bridge/groups"
)

func Example() {
	g := groups.New()
	names, err := groups.ExpandRanges("web[01:03].example.org")
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range names {
		g.AddHost(name, name)
		g.Join(name, "web", "example")
	}
	p, err := groups.ParsePattern("web:!web02*:cache")
	if err != nil {
		log.Fatal(err)
	}
	selected, err := g.Select(p)
	fmt.Println(selected.Hosts, selected.Unmatched, err)
	// Output: [web01.example.org web03.example.org] [cache] <nil>
}
