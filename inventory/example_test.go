package inventory_test

import (
	"context"
	"fmt"
	"log"

	"bridge/inventory"
)

func Example() {
	inv, err := inventory.Load(context.Background(), inventory.Options{
		Sources:   []string{"testdata/example"},
		Emergency: "testdata/example/emergency",
	})
	if err != nil {
		log.Fatal(err)
	}
	hosts, err := inv.Select("web")
	if err != nil {
		log.Fatal(err)
	}
	for _, h := range hosts {
		reason, err := inv.Disabled(h)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %q\n", h.ID, reason)
	}
	// Output:
	// web01.example.org ""
	// web02.example.org "in the emergency file, testdata/example/emergency:2: disk swap"
}
