package main

import "encoding/json"

// queueName names the one queue, and the one kind of job, in every system.
const queueName = "bench"

// A job is about 100 bytes as JSON.
type job struct {
	Serial  int    `json:"serial"`
	To      string `json:"to"`
	Subject string `json:"subject"`
}

func newJob(serial int) job {
	return job{Serial: serial, To: "ada@example.com", Subject: "Your order has shipped and will arrive on Monday"}
}

func newBatch(firstSerial, size int) []job {
	batch := make([]job, size)
	for i := range batch {
		batch[i] = newJob(firstSerial + i)
	}
	return batch
}

// decodeAndHandle is the handler for systems that deliver plain bytes.
func decodeAndHandle(body []byte, handle func(job)) error {
	var j job
	if err := json.Unmarshal(body, &j); err != nil {
		return err
	}
	handle(j)
	return nil
}
