package clouds_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"bridge/clouds"
	"bridge/lab/cloud"
)

func Example() {
	standIn := cloud.Start("east", "west")
	defer standIn.Close()
	standIn.Add(cloud.Server{Name: "web01", Region: "west", Address: "192.0.2.5"})
	dir, err := os.MkdirTemp("", "clouds")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "clouds.yaml")
	if err := os.WriteFile(file, []byte("clouds:\n"+standIn.Entry("lab")), 0o600); err != nil {
		log.Panic(err)
	}

	config, err := clouds.Load(clouds.Options{File: file, Clouds: []string{"lab"}})
	if err != nil {
		log.Panic(err)
	}
	for _, region := range config.Regions {
		servers, err := region.Servers(context.Background())
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(region)
		for _, s := range servers {
			fmt.Println(" ", s.Name, s.Address)
		}
	}
	// Output:
	// cloud lab, region east
	// cloud lab, region west
	//   web01 192.0.2.5
}
