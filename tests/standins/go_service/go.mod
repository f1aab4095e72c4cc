module go_service

go 1.17

require (
	github.com/grafana/pyroscope-go v1.2.7
	github.com/grafana/pyroscope-go/godeltaprof v0.1.9 // indirect
	github.com/klauspost/compress v1.17.8 // indirect
)
