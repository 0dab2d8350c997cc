package main

import (
	"log"
	"os"
)

func Example() {
	dir, err := os.MkdirTemp("", "hello")
	if err == nil {
		err = os.Chdir(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	main()
	main() // the first job is done, and does not run again
	// Output:
	// welcome, ada@example.com
	// welcome, ada@example.com
}
