// Writes cpu.pprof and heap.pprof of itself with Go's runtime.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

// Small enough to be inlined.
func mix(x, by uint64) uint64 { return (x | 1<<62) / by / by / by }

//go:noinline
func divide(steps uint64) (x uint64) {
	for i := uint64(0); i < steps; i++ {
		x = mix(x+i, i&15+3)
	}
	return
}

//go:noinline
func allocate() { kept = append(kept[:len(kept)%50], make([]byte, 4096)) }

func main() {
	runtime.MemProfileRate = 1
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	for used := (syscall.Rusage{}); used.Utime.Nano() < 5e8; syscall.Getrusage(syscall.RUSAGE_SELF, &used) {
		divide(100000)
		allocate()
	}
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	pprof.WriteHeapProfile(heap)
}
