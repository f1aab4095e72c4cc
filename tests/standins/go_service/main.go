// Keeps 32 MiB and burns CPU. With a URL, it pushes its profiles there; without, it prints where it serves them.
package main

import (
	"fmt"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"time"

	"github.com/grafana/pyroscope-go"
)

var kept [][]byte
var sink int

//go:noinline
func keep() {
	for i := 0; i < 4; i++ {
		kept = append(kept, make([]byte, 8<<20))
	}
}

//go:noinline
func burn() {
	for i := 0; i < 5_000_000; i++ {
		sink += i
	}
}

func main() {
	keep()
	runtime.GC()
	if len(os.Args) > 1 {
		config := pyroscope.Config{ApplicationName: "api", ServerAddress: os.Args[1], UploadRate: time.Second, Tags: map[string]string{"build": "42"}}
		if _, err := pyroscope.Start(config); err != nil {
			panic(err)
		}
		fmt.Println("ready")
	} else {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		fmt.Printf("ready\n%s\n", listener.Addr())
		go http.Serve(listener, nil)
	}
	for {
		burn()
		time.Sleep(5 * time.Millisecond)
	}
}
