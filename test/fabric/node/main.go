//go:build e2e

// The command node makes a guest a node of the tests' cluster, and then runs the scripts that the tests send.
// The tests leave a script that sets up the guest's links in /out/setup, and its description in /out/worker.json.
package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

func main() {
	if _, err := cluster.Run("", "sh", "-e", "/out/setup"); err != nil {
		log.Fatal(err)
	}
	description, err := os.ReadFile("/out/worker.json")
	if err != nil {
		log.Fatal(err)
	}
	var worker cluster.Worker
	if err := json.Unmarshal(description, &worker); err != nil {
		log.Fatal(err)
	}
	if err := worker.Start(); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(worker.IP+":80", http.HandlerFunc(runScript)))
}

// runScript answers with the output of the script that is the request's body.
func runScript(w http.ResponseWriter, r *http.Request) {
	script, err := io.ReadAll(r.Body)
	output := ""
	if err == nil {
		output, err = cluster.Run("", "sh", "-ec", string(script))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, output)
}
