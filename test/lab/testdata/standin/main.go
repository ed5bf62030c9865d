// Command standin is the program of the lab's stand-in images. With no argument it
// waits, as pause does. With an address, it answers HTTP there, and looks up the name in the query.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if len(os.Args) > 1 {
		go func() {
			log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if name := r.URL.RawQuery; name != "" {
					if _, err := net.DefaultResolver.LookupHost(r.Context(), name); err != nil {
						http.Error(w, err.Error(), http.StatusBadGateway)
						return
					}
				}
				fmt.Fprintln(w, "hello from a stand-in")
			})))
		}()
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	<-stop
}
