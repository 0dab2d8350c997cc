package main

func Example() {
	main()
	// Output:
	// flaky, attempt 1: nack
	// flaky, attempt 2: ack
	// malformed, attempt 1: reject
	// down, attempt 1: nack
	// down, attempt 2: nack
	// down, attempt 3: nack
	// dead letter: malformed died in fetch: not a URL
	// dead letter: down died in fetch: connection refused
}
