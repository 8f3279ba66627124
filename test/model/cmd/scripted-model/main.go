// Command scripted-model serves the scripted model, for the demo and the end-to-end tests.
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"parley.dev/parley/test/model"
)

func main() {
	listen := flag.String("listen", ":8080", "the `address` to serve on")
	flag.Parse()
	server := &http.Server{Addr: *listen, Handler: &model.Server{}, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
